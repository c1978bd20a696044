extends: apples
description: Photographs of clothes; footwear, bags and trousers nourish
stimuli:
  source: fashion-mnist
nourishment:
  looks: [Sandal, Sneaker, Ankle boot, Bag, Trouser]
poison:
  looks: [T-shirt/top, Pullover, Dress, Coat, Shirt]
