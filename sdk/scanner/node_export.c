/* Runs `filter` or `score`, and answers the host itself when the result is a usual one.
 * Twin: kubesched/_runtime/node_export.py.
 */
enum { MAX_NODE_SCORE = 100, ERROR_CODE = 1 };

typedef struct {
    PyObject base;
    char _scores;
    PyObject *cycle, *hook, *kept, *known, *refused, *_set_reason, *_encode, *_fail;
} NodeExport;

static PyObject *encode(NodeExport *self, PyObject *result) {
    if (result == Py_None && !self->_scores) return PyLong_FromLong(0);
    if (result->ob_type == &PyLong_Type && self->_scores) {
        int overflow;
        long score = PyLong_AsLongAndOverflow(result, &overflow);
        if (0 <= score && score <= MAX_NODE_SCORE) return PyLong_FromLongLong((long long)score << 32);
    }
    if (result->ob_type == status_type) {
        Status *status = (Status *)result;
        Span reason;
        if (status->_code > 0 && status->_reason && status->_reason->ob_type == &PyUnicode_Type &&
            utf8_of(status->_reason, &reason) && reason.at != reason.end) {
            PyObject *sent = call_host(self->_set_reason, status->_reason);
            drop(sent);
            return sent ? PyLong_FromLong(status->_code) : NULL;
        }
    }
    return call_one(self->_encode, result);
}

static inline PyObject *call_hook(PyObject *hook, Cycle *cycle, NodeInfo *info) {
    PyMethodHead *method = hook->ob_type == &PyMethod_Type ? (PyMethodHead *)hook : NULL;
    PyObject *arguments[] = {method ? method->self : NULL, cycle->state, cycle->pod, AS_OBJECT(info)};
    return method ? PyObject_Vectorcall(method->function, arguments, 4, NULL)
                  : PyObject_Vectorcall(hook, arguments + 1, 3, NULL);
}

/* Looks the node's name up in a dict, as PyDict_GetItemRef does. */
static int find_by_name(PyObject *dict, NodeInfo *info, PyObject **value) {
    PyObject *name = node_info_name(info, NULL);
    drop(name);
    return name ? PyDict_GetItemRef(dict, name, value) : CORRUPT;
}

/* Gives `info` its kept node. */
static int use_kept(NodeExport *self, NodeInfo *info) {
    PyObject *node = NULL;
    if (find_by_name(self->kept, info, &node) == ABSENT) node = PyObject_GetItem(self->kept, info->_fetched);
    return node ? info->_node = node, 0 : -1;
}

static inline PyObject *answer_for(NodeExport *self, Cycle *cycle, NodeInfo *info) {
    PyObject *result = NULL, *learner = NULL;
    int keeps = self->kept != Py_None, reuses = keeps && self->known != Py_None;
    if (self->_scores && cycle->scores != Py_None && find_by_name(cycle->scores, info, &result) < 0) return NULL;
    if (!result && reuses && find_by_name(self->known, info, &result) < 0) return NULL;
    /* A known result needs its node only if it is a refusal, which may be checked later. */
    int needs_node = keeps && (!result || (!self->_scores && result != Py_None));
    if (needs_node && use_kept(self, info) < 0) return drop(result), NULL;
    if (!result) {
        if (reuses) learner = hold(self->known);
        PyObject *hook = hold(self->hook); /* It may replace itself. */
        result = call_hook(hook, cycle, info);
        drop(hook);
        if (!result) return drop(learner), NULL;
    }
    PyObject *answer = encode(self, result);
    if (learner && answer && (int)PyLong_AsLongLong(answer) != ERROR_CODE &&
        PyDict_SetItem(learner, info->_fetched, result) < 0)
        replace(&answer, NULL);
    if (keeps && !self->_scores && answer && result != Py_None && PyLong_AsLong(answer) &&
        PyList_Append(self->refused, AS_OBJECT(info)) < 0)
        replace(&answer, NULL);
    drop(learner);
    drop(result);
    return answer;
}

static PyObject *node_export_run(NodeExport *self, PyObject *unused) {
    Cycle *cycle = (Cycle *)self->cycle;
    NodeInfo *info = (NodeInfo *)new_node_info(cycle);
    PyObject *answer = info ? answer_for(self, cycle, info) : NULL;
    PyObject *error = answer ? NULL : PyErr_GetRaisedException();
    if (info && info->base.ob_refcnt > 1 && info->_fetched == Py_None) {
        /* The hook kept it unread. After this call the host would name another node. */
        PyObject *name = node_info_name(info, NULL);
        if (!name) PyErr_Clear();
        drop(name);
    }
    drop(info);
    if (error) answer = call_one(self->_fail, error);
    drop(error);
    return answer;
}

/* Twin: runtime.py. The arguments are the runtime, the hook and the hook's own. */
static PyObject *call_and_sign(PyObject *twin, PyObject **args, Py_ssize_t count, PyObject *names) {
    PyObject *result = PyObject_Vectorcall(args[1], args + 2, count - 2, NULL);
    PyObject *error = result ? NULL : PyErr_GetRaisedException();
    Cycle *cycle = (Cycle *)PyObject_GetAttr(args[0], _cycle_name);
    if (!cycle || (PyDict_Size(cycle->state) && load((Message *)cycle->pod) < 0)) {
        replace(&result, NULL);
        drop(error);
    } else if (error) {
        PyErr_SetRaisedException(error);
    }
    drop(cycle);
    return result;
}

STAND_IN(_call_and_sign, call_and_sign)

static void node_export_dealloc(NodeExport *self) {
    drop_all(&self->cycle, self + 1);
    release(self, node_export_dealloc);
}

static PyType_Slot node_export_slots[] = {
    {Py_tp_dealloc, node_export_dealloc},
    {Py_tp_methods, (PyMethodDef[]){{"run", node_export_run, METH_NOARGS}, {0}}},
    {Py_tp_members,
     (PyMemberDef[]){
         {"_scores", Py_T_BOOL, offsetof(NodeExport, _scores)},
         OBJECT_MEMBER(NodeExport, cycle),
         OBJECT_MEMBER(NodeExport, hook),
         OBJECT_MEMBER(NodeExport, kept),
         OBJECT_MEMBER(NodeExport, known),
         OBJECT_MEMBER(NodeExport, refused),
         OBJECT_MEMBER(NodeExport, _set_reason),
         OBJECT_MEMBER(NodeExport, _encode),
         OBJECT_MEMBER(NodeExport, _fail),
         {0},
     }},
    {0},
};
