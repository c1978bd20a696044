description: Does the block length met in training set how an agent fares on others (Kuo et al.)?
scenario: blocks
agent: belief
frames: 4000000
grid:
  trained on:
    "20": {set: {task.lengths: [{shortest: 10, longest: 30}]}}
    "40": {}
    20 and 80: {set: {task.lengths: [{shortest: 10, longest: 30}, {shortest: 40, longest: 120}]}}
evaluations:
  tested on 40: {lives: 2000, set: {task.lengths: [{shortest: 20, longest: 60}]}}
  tested on 80: {lives: 2000, set: {task.lengths: [{shortest: 40, longest: 120}]}}
