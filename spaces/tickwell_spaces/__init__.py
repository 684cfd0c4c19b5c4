"""The encrypted store: space → object → dataset → record. Start at `store.Store`."""
