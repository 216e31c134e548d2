test(
  'browser',
  python,
  args: pytest + [meson.current_source_dir()],
  kwargs: python_test + {'priority': 5},
  depends: program,
  suite: 'browser',
)
