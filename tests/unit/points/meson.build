unit_tests += {'points': ['conformance', 'designs', 'invalid_specs', 'nested', 'streams']}
