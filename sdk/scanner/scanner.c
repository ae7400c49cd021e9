/* The guest's field descriptors and map lookups. kubesched/_scanner.py is its twin and its
 * specification: change both, and run `nox -s generate`.
 */
#include "python_abi.h"
#include "wire.h"

enum Kind { STRING, BYTES, BOOL, INT, MESSAGE, PROXY };
enum Shape { ONE, OPTIONAL, POINTER, REPEATED, MAPPING };
enum { MAX_PATH = 4, ENTRY_KEY = 1, ENTRY_VALUE = 2 };

/* Neither type joins garbage collection: a Field lives as long as its class, and a Map refers
 * to nothing that can refer back to it. */
typedef struct {
    PyObject base;
    PyObject *name, *convert, *map_class;
    uint32_t path[MAX_PATH];
    int depth, shape, kind;
} Field;

typedef struct {
    PyObject base;
    Field *field;
    PyObject *data; /* Owns the bytes of `span`. */
    Span span;
    PyObject *dict;
} Map;

static PyObject *data_name, *present_name;

static PyObject *corrupt(void) {
    PyErr_SetString(PyExc_ValueError, "corrupt protobuf message");
    return NULL;
}

static void release(PyObject *self) {
    PyObject *type = self->ob_type;
    ((void (*)(void *))PyType_GetSlot(type, Py_tp_free))(self);
    Py_DecRef(type);
}

static uint32_t number_of(Field *field) { return field->path[field->depth - 1]; }

static int wire_type_of(Field *field) {
    return field->kind == BOOL || field->kind == INT ? VARINT : DELIMITED;
}

static PyObject *text_of(Span span) {
    return PyUnicode_DecodeUTF8(span.at, span.end - span.at, "replace");
}

static PyObject *decode(Field *field, Value value) {
    if (field->kind == STRING) return text_of(value.bytes);
    if (field->kind == BOOL) return PyBool_FromLong(value.varint != 0);
    if (field->kind == INT) return PyLong_FromLongLong((long long)value.varint);
    PyObject *data = PyBytes_FromStringAndSize(value.bytes.at, value.bytes.end - value.bytes.at);
    if (!data || field->kind == BYTES) return data;
    PyObject *result;
    if (field->kind == MESSAGE) {
        result = PyObject_CallFunctionObjArgs(field->convert, data, NULL);
    } else if ((result = PyType_GenericAlloc(field->convert, 0)) &&
               PyObject_GenericSetAttr(result, data_name, data) < 0) {
        Py_DecRef(result);
        result = NULL;
    }
    Py_DecRef(data);
    return result;
}

/* Map */

static int next_entry(Field *field, Span *span, Value *entry, Value *key) {
    int found = next_field(span, number_of(field), DELIMITED, entry);
    if (found != FOUND) return found;
    return first_field(entry->bytes, ENTRY_KEY, DELIMITED, key) == CORRUPT ? CORRUPT : FOUND;
}

static PyObject *entry_value(Field *field, Value entry) {
    Value value;
    int found = first_field(entry.bytes, ENTRY_VALUE, wire_type_of(field), &value);
    return found == CORRUPT ? corrupt() : decode(field, value);
}

static int map_find(Map *self, PyObject *wanted, Value *entry) {
    Py_ssize_t length;
    const uint8_t *bytes = PyUnicode_AsUTF8AndSize(wanted, &length);
    if (!bytes) { /* Not text, so not a key. */
        PyErr_Clear();
        return ABSENT;
    }
    Span span = self->span;
    Value key;
    int found;
    while ((found = next_entry(self->field, &span, entry, &key)) == FOUND)
        if (span_equals(key.bytes, bytes, length)) return FOUND;
    if (found == CORRUPT) corrupt();
    return found;
}

static PyObject *map_get(Map *self, PyObject **args, Py_ssize_t count) {
    if (count < 1 || count > 2) {
        PyErr_SetString(PyExc_TypeError, "get() takes a key and an optional default");
        return NULL;
    }
    Value entry;
    int found = map_find(self, args[0], &entry);
    if (found == ABSENT) return Py_NewRef(count == 2 ? args[1] : Py_None);
    return found == FOUND ? entry_value(self->field, entry) : NULL;
}

static PyObject *map_subscript(Map *self, PyObject *key) {
    Value entry;
    int found = map_find(self, key, &entry);
    if (found == FOUND) return entry_value(self->field, entry);
    PyObject *args = found == ABSENT ? PyTuple_Pack(1, key) : NULL;
    if (args) PyErr_SetObject(PyExc_KeyError, args);
    Py_DecRef(args);
    return NULL;
}

static int map_contains(Map *self, PyObject *key) {
    Value entry;
    return map_find(self, key, &entry);
}

static int add_entry(PyObject *dict, Field *field, Value entry, Value key) {
    PyObject *name = text_of(key.bytes);
    PyObject *value = name ? entry_value(field, entry) : NULL;
    int result = value ? PyDict_Contains(dict, name) : -1;
    if (result == 0) result = PyDict_SetItem(dict, name, value);
    Py_DecRef(name);
    Py_DecRef(value);
    return result;
}

static PyObject *map_decoded(Map *self, PyObject *unused) {
    if (self->dict) return Py_NewRef(self->dict);
    PyObject *dict = PyDict_New();
    if (!dict) return NULL;
    Span span = self->span;
    Value entry, key;
    int found;
    while ((found = next_entry(self->field, &span, &entry, &key)) == FOUND)
        if (add_entry(dict, self->field, entry, key) < 0) break;
    if (found == ABSENT) return Py_NewRef(self->dict = dict);
    Py_DecRef(dict);
    return found == CORRUPT ? corrupt() : NULL;
}

static PyObject *map_new(PyObject *type, PyObject *args, PyObject *keywords) {
    PyErr_SetString(PyExc_TypeError, "only a field makes a map");
    return NULL;
}

static void map_dealloc(Map *self) {
    Py_DecRef(&self->field->base);
    Py_DecRef(self->data);
    Py_DecRef(self->dict);
    release(&self->base);
}

/* Field */

static PyObject *read_mapping(Field *field, PyObject *data, Span span) {
    Map *map = (Map *)PyType_GenericAlloc(field->map_class, 0);
    if (!map) return NULL;
    map->field = (Field *)Py_NewRef(&field->base);
    map->data = Py_NewRef(data);
    map->span = span;
    return &map->base;
}

static PyObject *read_repeated(Field *field, Span span) {
    PyObject *list = PyList_New(0);
    if (!list) return NULL;
    int found = ABSENT, failed = 0;
    Value value;
    while (!failed &&
           (found = next_field(&span, number_of(field), wire_type_of(field), &value)) == FOUND) {
        PyObject *item = decode(field, value);
        failed = !item || PyList_Append(list, item) < 0;
        Py_DecRef(item);
    }
    PyObject *result = failed ? NULL : found == CORRUPT ? corrupt() : PyList_AsTuple(list);
    Py_DecRef(list);
    return result;
}

static PyObject *read_field(Field *field, PyObject *data) {
    Span span;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(data, &span.at, &length) < 0) return NULL;
    span.end = span.at + length;
    Value value;
    for (int level = 0; level < field->depth - 1; level++) {
        if (first_field(span, field->path[level], DELIMITED, &value) == CORRUPT) return corrupt();
        span = value.bytes;
    }
    if (field->shape == MAPPING) return read_mapping(field, data, span);
    if (field->shape == REPEATED) return read_repeated(field, span);
    int found = first_field(span, number_of(field), wire_type_of(field), &value);
    if (found == CORRUPT) return corrupt();
    if (found == ABSENT && field->shape == OPTIONAL) return Py_NewRef(Py_None);
    PyObject *result = decode(field, value);
    if (result && found == FOUND && field->shape == POINTER &&
        PyObject_GenericSetAttr(result, present_name, Py_True) < 0) {
        Py_DecRef(result);
        return NULL;
    }
    return result;
}

static PyObject *field_get(Field *self, PyObject *message, PyObject *owner) {
    if (!message) return Py_NewRef(&self->base);
    PyObject *data = PyObject_GetAttr(message, data_name);
    if (!data) return NULL;
    PyObject *result = read_field(self, data);
    Py_DecRef(data);
    if (result && PyObject_GenericSetAttr(message, self->name, result) < 0) {
        Py_DecRef(result);
        return NULL;
    }
    return result;
}

static PyObject *field_set_name(Field *self, PyObject *args) {
    PyObject *owner, *name;
    if (!PyArg_ParseTuple(args, "OU", &owner, &name)) return NULL;
    Py_DecRef(self->name);
    self->name = Py_NewRef(name);
    return Py_NewRef(Py_None);
}

static PyObject *field_new(PyObject *type, PyObject *args, PyObject *keywords) {
    PyObject *path, *convert, *map_class;
    int shape, kind;
    if (!PyArg_ParseTuple(args, "OiiOO", &path, &shape, &kind, &convert, &map_class)) return NULL;
    Py_ssize_t depth = PyTuple_Size(path);
    if (depth < 1 || depth > MAX_PATH) {
        PyErr_SetString(PyExc_ValueError, "a field's path is a tuple of 1 to 4 numbers");
        return NULL;
    }
    Field *self = (Field *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->name = Py_NewRef(Py_None);
    self->convert = Py_NewRef(convert);
    self->map_class = Py_NewRef(map_class);
    self->depth = depth, self->shape = shape, self->kind = kind;
    for (int level = 0; level < depth; level++)
        self->path[level] = PyLong_AsLong(PyTuple_GetItem(path, level));
    if (!PyErr_Occurred()) return &self->base;
    Py_DecRef(&self->base);
    return NULL;
}

static void field_dealloc(Field *self) {
    Py_DecRef(self->name);
    Py_DecRef(self->convert);
    Py_DecRef(self->map_class);
    release(&self->base);
}

/* Module */

static PyMethodDef field_methods[] = {{"__set_name__", field_set_name, METH_VARARGS}, {0}};
static PyType_Slot field_slots[] = {
    {Py_tp_new, field_new},
    {Py_tp_dealloc, field_dealloc},
    {Py_tp_descr_get, field_get},
    {Py_tp_methods, field_methods},
    {0},
};
static PyType_Spec field_spec = {"_kubesched_scanner.Field", sizeof(Field), 0, 0, field_slots};

static PyMethodDef map_methods[] = {
    {"get", map_get, METH_FASTCALL},
    {"_decoded", map_decoded, METH_NOARGS},
    {0},
};
static PyType_Slot map_slots[] = {
    {Py_tp_new, map_new},
    {Py_tp_dealloc, map_dealloc},
    {Py_mp_subscript, map_subscript},
    {Py_sq_contains, map_contains},
    {Py_tp_methods, map_methods},
    {0},
};
static PyType_Spec map_spec = {
    "_kubesched_scanner.Map", sizeof(Map), 0, Py_TPFLAGS_BASETYPE, map_slots};

static PyModuleDef definition = {.base = {1}, .name = "_kubesched_scanner", .size = -1};

static int add_type(PyObject *module, const char *name, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    int result = PyModule_AddObjectRef(module, name, type);
    Py_DecRef(type);
    return result;
}

__attribute__((visibility("default"))) PyObject *PyInit__kubesched_scanner(void) {
    if (!(data_name = PyUnicode_InternFromString("_data"))) return NULL;
    if (!(present_name = PyUnicode_InternFromString("_present"))) return NULL;
    PyObject *module = PyModule_Create2(&definition, PYTHON_ABI_VERSION);
    if (module && add_type(module, "Field", &field_spec) == 0 &&
        add_type(module, "Map", &map_spec) == 0)
        return module;
    Py_DecRef(module);
    return NULL;
}
