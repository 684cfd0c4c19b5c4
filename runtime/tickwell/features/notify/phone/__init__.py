"""A phone that answers, through an ntfy server that both it and the devices dial."""
