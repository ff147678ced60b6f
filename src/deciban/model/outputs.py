from deciban.model.answers import label_array as label_array  # moved
from deciban.model.answers import output_names as output_names  # moved
from deciban.model.answers import refuse_collisions as refuse_collisions  # moved
