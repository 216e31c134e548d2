project(
  'estimand',
  'c',
  'cpp',
  version: '0.1.0',
  license: 'GPL-3.0-or-later',
  meson_version: '>=1.0',
  default_options: ['buildtype=release', 'warning_level=2'],
)

cc = meson.get_compiler('c')

# Releases are built with GCC. Clang is used for fuzzing, linting and the Arm test build.
minimum_versions = {'gcc': '16', 'clang': '22'}
foreach compiler : [cc, meson.get_compiler('cpp')]
  id = compiler.get_id()
  if id not in minimum_versions or compiler.version().version_compare('<' + minimum_versions[id])
    error('Estimand needs GCC 16 or later, not @0@ @1@. Set CC and CXX.'.format(id, compiler.version()))
  endif
endforeach

# Debian 12's Meson has no c_std or cpp_std for these.
add_project_arguments('--std=gnu23', language: 'c')
add_project_arguments('--std=c++23', language: 'cpp')
# The compiler's own libraries may be newer than those of the system that runs the program.
add_project_link_arguments('-static-libstdc++', '-static-libgcc', language: 'cpp')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DESTIMAND_VERSION="@0@"'.format(meson.project_version()),
  # The same bits everywhere: the compiler may not fuse what the source does not.
  '-ffp-contract=off',
  '-fno-math-errno',
  '-fvisibility=hidden',
  '-Wshadow',
  '-Wformat=2',
  '-Wvla',
  language: ['c', 'cpp'],
)
add_project_arguments('-Wmissing-prototypes', language: 'c')

# Two workarounds apply to the GCC releases in which the faults were found: 16.2 and the earlier
# releases of its series. Check both faults again before extending the range.
needs_gcc_workarounds = cc.get_id() == 'gcc' and cc.version().version_compare('<16.3')
if needs_gcc_workarounds
  # For a member of a struct passed by value, GCC can evaluate this builtin as both true and false,
  # and then deletes the code that follows. GLib's g_new uses it, and false is always a valid
  # result. tests/unit/base/test_compiler.c detects the fault.
  add_project_arguments('-D__builtin_constant_p(x)=0', language: 'c')
endif

includes = include_directories('src', 'include')
engine_dependencies = [
  dependency('glib-2.0', version: '>=2.74', include_type: 'system'),
  dependency('libRmath'),
  dependency('libsodium'),
  dependency('libxxhash'),
  dependency('sleef'),
  dependency('threads'),
  cc.find_library('m'),
]

subdir('docs')
subdir('src')
subdir('include')

# Declared here, so that it is built at the top of the build directory.
program = executable('estimand', program_sources, dependencies: program_dependencies, install: true)

subdir('deploy')
if get_option('tests').allowed()
  subdir('tests')
endif
