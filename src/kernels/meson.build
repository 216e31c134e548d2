engine_sources += files('dispatch.c')
subdir('inversion')

# These are built once for each instruction set.
simd_sources = files('set.c')
high_register_pressure_sources = [] # likewise; their loops use all sixteen AVX2 registers
subdir('math')
subdir('tiles')
subdir('points')
subdir('tables')
subdir('sums')

if host_machine.cpu_family() == 'x86_64'
  instruction_sets = {
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mfma'],
    'avx2': ['-mavx2', '-mfma'],
    'scalar': ['-mfma', '-fno-tree-vectorize'],
  }
elif host_machine.cpu_family() == 'aarch64'
  instruction_sets = {'neon': [], 'scalar': ['-fno-tree-vectorize']}
else
  error('Estimand runs on x86-64 and AArch64.')
endif

only_set = get_option('only_kernel_set')
if only_set != ''
  instruction_sets = {only_set: instruction_sets[only_set]}
  engine_arguments += '-DONLY_KERNEL_SET=kernel_set_' + only_set
endif

# Without these, GCC does not interleave independent chains of arithmetic on x86.
scheduling = cc.get_supported_arguments('-fschedule-insns', '-fsched-pressure')
# This pass of GCC 16 hoists more constants than there are registers, even into the interpreter's
# dispatch, which halves its speed. GCC prints a note for each file that is built without it.
no_hoisting = needs_gcc_workarounds ? cc.get_supported_arguments('-fdisable-rtl-x86_cse') : []

kernel_objects = []
foreach name, flags : instruction_sets
  groups = {
    'kernels_': [simd_sources, scheduling],
    'high_register_pressure_': [high_register_pressure_sources, name == 'avx2' ? [] : scheduling],
  }
  foreach prefix, group : groups
    kernel_objects += static_library(
      prefix + name,
      group[0],
      c_args: flags + group[1] + no_hoisting + ['-DISA_' + name.to_upper()],
      include_directories: includes,
      dependencies: engine_dependencies,
      pic: true,
    ).extract_all_objects(recursive: false)
  endforeach
endforeach
