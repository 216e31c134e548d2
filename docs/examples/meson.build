# The web page's gallery shows these, in this order.
example_specs = files(
  'first-integral.json',
  'asian-pairs.json',
  'asian-nets.json',
)
