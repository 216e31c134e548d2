cmocka = dependency('cmocka', required: get_option('tests'), disabler: true)
test_includes = include_directories('.')
test_environment = {'ESTIMAND': meson.project_build_root() / 'estimand'}

# A Python test is: test(NAME, python, args: pytest + files(...), kwargs: python_test, suite: ...)
python = find_program('support/python')
pytest = ['-m', 'pytest', '--tap', '-p', 'no:cacheprovider']
python_test = {'protocol': 'tap', 'env': test_environment, 'timeout': 1200}

subdir('structure')
subdir('unit')
subdir('library')
subdir('statistics')
subdir('api')
subdir('storage')
subdir('datasets')
subdir('sweeps')
subdir('cli')
subdir('external')
subdir('device')
subdir('cluster')
subdir('examples')
subdir('browser')
subdir('package')
subdir('fuzz')
subdir('bench')
subdir('cross')
