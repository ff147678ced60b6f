from deciban.views.guesses import GuessedWords as GuessedWords  # moved
