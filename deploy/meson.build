prefix = get_option('prefix')
# Under /usr/local as under /usr, the configuration is where `sysconfdir` says.
configuration_folder = prefix / get_option('sysconfdir') / 'estimand'

configure_file(
  input: 'estimand.service.in',
  output: 'estimand.service',
  configuration: {'bindir': prefix / get_option('bindir'), 'confdir': configuration_folder},
  install_dir: 'lib/systemd/system',
)
install_data('estimand.sysusers', rename: 'estimand.conf', install_dir: 'lib/sysusers.d')
install_data('gpu.conf', install_dir: get_option('datadir') / 'estimand')
meson.add_install_script('install-configuration', configuration_folder)
