unit_tests += {'ir': ['coordinates', 'evaluate', 'graph', 'program']}
