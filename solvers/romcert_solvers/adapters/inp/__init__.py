"""CalculiX input decks: their cards, their mesh, and the numbers in them that may vary."""
