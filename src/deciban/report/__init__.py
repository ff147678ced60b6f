"""The plots, and the HTML report that embeds them."""
