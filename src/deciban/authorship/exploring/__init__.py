"""How texts lie to each other, with no labels: distances, trees and principal components."""
