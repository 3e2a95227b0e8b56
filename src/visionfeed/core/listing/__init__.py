"""From folders to records: sources, their classes and splits, and the rules by which records are used."""
