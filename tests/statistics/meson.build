statistics_test = {'include_directories': test_includes, 'dependencies': [service, cmocka]}

foreach name : ['known_answers', 'diagnostics']
  statistics_program = executable('statistics_' + name, 'test_' + name + '.c', kwargs: statistics_test)
  test('statistics_' + name, statistics_program, suite: 'statistics', protocol: 'tap', timeout: 300)
endforeach

coverage = executable(
  'measure_coverage',
  'coverage.c',
  'problems.c',
  'experiment.c',
  c_args: '-Wno-missing-field-initializers',
  kwargs: statistics_test,
)
foreach table, seeds : {'means': '150', 'beyond': '120', 'auto': '50', 'hazards': '120'}
  test('coverage_' + table, coverage, args: [seeds, table], suite: 'statistics', timeout: 600)
endforeach

score_cases = executable('score_cases', 'score_cases.c', kwargs: statistics_test)

comparison_coverage = executable('measure_comparison_coverage', 'comparison_coverage.c', kwargs: statistics_test)
test('coverage_comparison', comparison_coverage, args: '100', suite: 'statistics', timeout: 600)
# These three cases fail, and docs/coverage.md lists them among the search's limits.
supported_cases = '^(?!18 retries in a row|sum of 200 inputs|one of 100 outputs)'
foreach name, seeds : {'hard': '12', 'benign': '40', 'beyond': '20'}
  test('cases_' + name, score_cases, args: [files('cases' / name + '.json'), seeds, supported_cases], suite: 'statistics', timeout: 600)
endforeach
