// The table of methods.
#include "engine/methods/method.h"

const MethodDescriptor *method_get_descriptor(Method method) {
    static const MethodDescriptor *const descriptors[] = {
        [METHOD_IID] = &iid_method,   [METHOD_ANTITHETIC] = &antithetic_method,
        [METHOD_RQMC] = &rqmc_method, [METHOD_PILOT] = &pilot_method,
        [METHOD_AUTO] = &auto_method, [METHOD_MULTILEVEL] = &multilevel_method,
    };
    return descriptors[method];
}
