"""The views that only tuning makes: tables of cells, trends in a number, sums over tokens."""
