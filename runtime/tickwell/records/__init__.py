"""The records that the runtime defines, and their one writer.

Every front and every guest writes through it, and says who is calling.
"""
