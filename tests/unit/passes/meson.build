unit_tests += {'passes': ['analyses', 'derivatives', 'model_gradients']}
