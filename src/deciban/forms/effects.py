from deciban.forms.lookup import joined as joined  # moved
