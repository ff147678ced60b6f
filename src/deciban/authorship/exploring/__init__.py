"""How texts compare, with no labels: distances, trees and principal components."""
