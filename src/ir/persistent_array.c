// Persistent arrays by rerooting.
#include "ir/persistent_array.h"

#include <glib.h>

struct PersistentArray {
    size_t reference_count;
    TracedValue *elements; // null unless this version is the root
    // Otherwise it equals `base`, to which it holds a reference, except at `index`.
    PersistentArray *base;
    size_t index;
    TracedValue value;
};

PersistentArray *persistent_array_new(TracedValue *elements) {
    PersistentArray *array = g_new(PersistentArray, 1);
    *array = (PersistentArray){.reference_count = 1, .elements = elements};
    return array;
}

PersistentArray *persistent_array_ref(PersistentArray *array) {
    if (array)
        array->reference_count++;
    return array;
}

void persistent_array_unref(PersistentArray *array) {
    while (array && --array->reference_count == 0) {
        PersistentArray *base = array->base;
        g_free(array->elements);
        g_free(array);
        array = base;
    }
}

// Makes `version` the root, which equals the old `root` except that element `index` is `value`.
static void move_root(PersistentArray *root, PersistentArray *version, size_t index,
                      TracedValue value) {
    version->elements = g_steal_pointer(&root->elements);
    version->base = nullptr;
    root->base = persistent_array_ref(version);
    root->index = index;
    root->value = version->elements[index];
    version->elements[index] = value;
}

const TracedValue *persistent_array_get_elements(PersistentArray *array) {
    if (array->elements)
        return array->elements;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    for (PersistentArray *version = array; !version->elements; version = version->base)
        g_ptr_array_add(path, version);
    for (size_t i = path->len; i-- > 0;) {
        PersistentArray *version = path->pdata[i], *root = version->base;
        move_root(root, version, version->index, version->value);
        persistent_array_unref(root);
    }
    return array->elements;
}

PersistentArray *persistent_array_write(PersistentArray *array, size_t index, TracedValue value) {
    persistent_array_get_elements(array);
    PersistentArray *version = persistent_array_new(nullptr);
    move_root(array, version, index, value);
    return version;
}
