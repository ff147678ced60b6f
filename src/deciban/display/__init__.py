"""Figures in words, pictures, and the pages and notebook cells that show them."""
