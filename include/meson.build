install_headers('estimand/estimand.h', subdir: 'estimand')
