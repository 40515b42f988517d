"""The verbs: parsing and printing only."""
