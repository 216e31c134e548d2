unit_tests += {'language': ['values', 'errors', 'limits', 'model', 'random_expressions', 'random_control_flow', 'exact', 'formula']}
