unit_tests += {'json': ['tree', 'writer', 'spec', 'units']}
