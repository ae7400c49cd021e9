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

#include "rules.c"

#include "node_info.c"

#include "klog.c"
#include "node_export.c"
#include "sqlite.c"

static PyObject *link(PyObject *module, PyObject *args) {
    if (!PyArg_ParseTuple(args, "OOO", &pod_type, &node_type, &current_log)) return NULL;
    hold(args); /* For good. */
    return Py_None;
}

static PyMethodDef functions[] = {
    {"_all_met", _all_met, METH_O},
    {"_call_and_sign", _call_and_sign, METH_O},
    {"_weigh", _weigh, METH_O},
    {"info", info, METH_O},
    {"link", link, METH_VARARGS},
    {"memo_of", memo_of, METH_O},
    {"message_class", message_class, METH_O},
    {"set_sql_clock", set_sql_clock, METH_VARARGS},
    {"untolerated_taints", untolerated_taints, METH_O},
    {0},
};

static PyModuleDef definition = {
    .base = {1}, .name = "_kubesched_scanner", .size = -1, .methods = functions};

static struct { PyObject **type; PyType_Spec spec; PyObject *base; } types[] = {
    {&message_type, {"kubesched.Message", sizeof(Message), 0, Py_TPFLAGS_BASETYPE, message_slots}},
    {&field_type, {"kubesched.Field", sizeof(Field), 0, 0, field_slots}},
    {&map_type, {"kubesched.Map", sizeof(Map), 0, 0, map_slots}},
    {&items_type, {"kubesched.Items", sizeof(Items), 0, 0, items_slots}},
    {&quantity_type, {"kubesched.Quantity", sizeof(Quantity), 0, Py_TPFLAGS_BASETYPE, quantity_slots}},
    {&status_type, {"kubesched.Status", sizeof(Status), 0, Py_TPFLAGS_BASETYPE, status_slots}},
    /* A subclass made in Python would look up `in` and `[]` by name, each time. */
    {&state_type, {"kubesched.CycleState", 0, 0, Py_TPFLAGS_BASETYPE, (PyType_Slot[]){{0}}}, &PyDict_Type},
    {&cycle_type, {"kubesched.Cycle", sizeof(Cycle), 0, 0, cycle_slots}},
    {&node_info_type, {"kubesched.NodeInfo", sizeof(NodeInfo), 0, 0, node_info_slots}},
    {&node_export_type, {"kubesched.NodeExport", sizeof(NodeExport), 0, 0, node_export_slots}},
};

__attribute__((visibility("default"))) PyObject *PyInit__kubesched_scanner(void) {
#define INTERN_NAME(text) if (!(text##_name = PyUnicode_InternFromString(#text))) return NULL;
    NAMES(INTERN_NAME)
    if (!(nanos_per_unit = PyLong_FromLong(1000000000)) || !(nanos_per_milli = PyLong_FromLong(1000000)) ||
        !(no_text = PyUnicode_InternFromString("")))
        return NULL;
    PyObject *module = PyModule_Create2(&definition, PYTHON_ABI_VERSION);
    for (size_t index = 0; module && index < sizeof types / sizeof *types; index++) {
        PyObject *type = *types[index].type = PyType_FromSpecWithBases(&types[index].spec, types[index].base);
        if (!type || PyModule_AddType(module, type) < 0) return drop(module), NULL;
    }
    if (module && add_status_constructors() < 0) return drop(module), NULL;
    return module;
}
