// An OpenCL layer that makes a real driver misbehave. The ICD loader inserts it when OPENCL_LAYERS
// names it. Each fault applies while a file of its name exists in ESTIMAND_TEST_FAULTS:
//
//     gpu                every device reports that it is a GPU
//     wrong_answer       the known-answer kernel computes the wrong value
//     wrong_model        the model's kernel evaluates the wrong rows
//     compile_error, compile_hang, compile_crash      for the program of a model
//     no_memory          no buffer can be created
//     little_memory      no buffer of more than 4 MiB can be created
//     lost, hang, crash  for the launches of a model's kernel
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define MODEL_KERNEL "evaluate_blocks"

static const cl_icd_dispatch *driver;
static thread_local bool is_building_model;

static bool has_fault(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("ESTIMAND_TEST_FAULTS"), name);
    return access(path, F_OK) == 0;
}

static void hang_or_crash(const char *hang_fault, const char *crash_fault) {
    if (has_fault(crash_fault))
        raise(SIGKILL); // which leaves no core file
    if (has_fault(hang_fault))
        pause();
}

static bool is_model_kernel(cl_kernel kernel) {
    char name[64] = "";
    driver->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, nullptr);
    return strcmp(name, MODEL_KERNEL) == 0;
}

static cl_int get_device_info(cl_device_id device, cl_device_info name, size_t size, void *value,
                              size_t *actual_size) {
    cl_int status = driver->clGetDeviceInfo(device, name, size, value, actual_size);
    if (name == CL_DEVICE_TYPE && value && has_fault("gpu"))
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    return status;
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts,
                                 const size_t *sizes, cl_int *status) {
    is_building_model = memmem(texts[0], sizes[0], MODEL_KERNEL, strlen(MODEL_KERNEL));
    const char *prefix = "";
    if (is_building_model && has_fault("compile_error"))
        prefix = "#error an injected fault\n";
    if (!is_building_model && has_fault("wrong_answer"))
        prefix = "#undef sqrt\n#define sqrt(x) ((double)(float)pow((x), 0.5))\n";
    if (!*prefix)
        return driver->clCreateProgramWithSource(context, count, texts, sizes, status);
    return driver->clCreateProgramWithSource(context, 2, (const char *[]){prefix, texts[0]},
                                             (size_t[]){strlen(prefix), sizes[0]}, status);
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                            const char *options, void (*notify)(cl_program, void *),
                            void *context) {
    if (is_building_model)
        hang_or_crash("compile_hang", "compile_crash");
    return driver->clBuildProgram(program, count, devices, options, notify, context);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *contents,
                            cl_int *status) {
    if (has_fault("no_memory") || (size > 4 << 20 && has_fault("little_memory"))) {
        *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        return nullptr;
    }
    return driver->clCreateBuffer(context, flags, size, contents, status);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    if (index == 1 && is_model_kernel(kernel) && has_fault("wrong_model"))
        return driver->clSetKernelArg(kernel, index, size, &(cl_ulong){*(cl_ulong *)value + 1});
    return driver->clSetKernelArg(kernel, index, size, value);
}

static cl_int launch_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimension,
                            const size_t *offset, const size_t *item_count,
                            const size_t *group_size, cl_uint wait_count, const cl_event *waits,
                            cl_event *event) {
    if (is_model_kernel(kernel)) {
        hang_or_crash("hang", "crash");
        if (has_fault("lost"))
            return CL_OUT_OF_RESOURCES;
    }
    return driver->clEnqueueNDRangeKernel(queue, kernel, dimension, offset, item_count, group_size,
                                          wait_count, waits, event);
}

EXPORTED cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *actual_size) {
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof(cl_layer_api_version)))
        return CL_INVALID_VALUE;
    if (value)
        *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (actual_size)
        *actual_size = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

EXPORTED cl_int clInitLayer([[maybe_unused]] cl_uint entry_count, const cl_icd_dispatch *target,
                            cl_uint *layer_entry_count, const cl_icd_dispatch **layer) {
    static const cl_icd_dispatch dispatch = {
        .clGetDeviceInfo = get_device_info,
        .clCreateProgramWithSource = create_program,
        .clBuildProgram = build_program,
        .clCreateBuffer = create_buffer,
        .clSetKernelArg = set_argument,
        .clEnqueueNDRangeKernel = launch_kernel,
    };
    driver = target;
    *layer = &dispatch;
    *layer_entry_count = sizeof dispatch / sizeof(void *);
    return CL_SUCCESS;
}
