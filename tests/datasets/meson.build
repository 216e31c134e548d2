test(
  'datasets',
  python,
  args: pytest + [meson.current_source_dir()],
  kwargs: python_test,
  depends: program,
  suite: 'datasets',
)
