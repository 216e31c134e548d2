subdir('examples')

# The pages keep their relative paths, so that the links between them resolve.
manual_directory = get_option('datadir') / 'doc/estimand'
foreach page : ['CHANGELOG.md', 'CONTRIBUTING.md', 'LICENSE', 'NOTICE.md', 'README.md']
  install_data('..' / page, install_dir: manual_directory)
endforeach
foreach notice : ['Apache-2.0.txt', 'README.md']
  install_data('../src/points/tables' / notice, install_dir: manual_directory / 'src/points/tables')
endforeach
install_subdir(
  '.',
  exclude_files: ['estimand.1', 'meson.build', 'examples/meson.build'],
  strip_directory: true,
  install_dir: manual_directory / 'docs',
)
install_man('estimand.1')
