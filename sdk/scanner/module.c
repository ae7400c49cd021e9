/* The guest's C extension: the protobuf scanner, and the rest of the path that runs for each node.
 *
 * Each part has a twin in the SDK, in Python, which is its specification and runs natively;
 * kubesched/_objects/accelerate.py joins the two. Change both, then run `nox -s generate`.
 */
#include "python_abi.h"
#include "wire.h"

#include "objects.h"

#include "recent.c"

#include "message.c"
#include "quantity.c"
#include "status.c"

#include "node_info.c"

#include "klog.c"
#include "node_export.c"

static PyObject *link(PyObject *module, PyObject *args) {
    if (!PyArg_ParseTuple(args, "OOO", &pod_type, &node_type, &current_log)) return NULL;
    hold(args); /* For good. */
    return Py_None;
}

static PyMethodDef functions[] = {
    {"info", info, METH_O},
    {"link", link, METH_VARARGS},
    {"message_class", message_class, METH_O},
    {0},
};

static PyModuleDef definition = {
    .base = {1}, .name = "_kubesched_scanner", .size = -1, .methods = functions};

static struct { PyObject **type; PyType_Spec spec; } types[] = {
    {&message_type, {"kubesched.Message", sizeof(Message), 0, Py_TPFLAGS_BASETYPE, message_slots}},
    {&field_type, {"kubesched.Field", sizeof(Field), 0, 0, field_slots}},
    {&map_type, {"kubesched.Map", sizeof(Map), 0, 0, map_slots}},
    {&quantity_type, {"kubesched.Quantity", sizeof(Quantity), 0, Py_TPFLAGS_BASETYPE, quantity_slots}},
    {&status_type, {"kubesched.Status", sizeof(Status), 0, Py_TPFLAGS_BASETYPE, status_slots}},
    {&cycle_type, {"kubesched.Cycle", sizeof(Cycle), 0, 0, cycle_slots}},
    {&node_info_type, {"kubesched.NodeInfo", sizeof(NodeInfo), 0, 0, node_info_slots}},
    {&node_export_type, {"kubesched.NodeExport", sizeof(NodeExport), 0, 0, node_export_slots}},
};

__attribute__((visibility("default"))) PyObject *PyInit__kubesched_scanner(void) {
    if (!(send_info_name = PyUnicode_InternFromString("send_info")) ||
        !(name_name = PyUnicode_InternFromString("name")) ||
        !(node_name = PyUnicode_InternFromString("node")))
        return NULL;
    PyObject *module = PyModule_Create2(&definition, PYTHON_ABI_VERSION);
    for (size_t index = 0; module && index < sizeof types / sizeof *types; index++) {
        PyObject *type = *types[index].type = PyType_FromSpecWithBases(&types[index].spec, NULL);
        if (!type || PyModule_AddType(module, type) < 0) return drop(module), NULL;
    }
    if (module && add_status_constructors() < 0) return drop(module), NULL;
    return module;
}
