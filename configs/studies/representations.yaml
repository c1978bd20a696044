extends: satiety
description: Does architecture shape what value encodes?
analyses: [value_regression]
figures: [r2/value, unique_r2/satiety, unique_r2/tics_to_nourishment]
