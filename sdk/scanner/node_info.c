/* The fields of Cycle, and NodeInfo's name and node.
 * Twins: cycle.py and nodes.py, in kubesched/_runtime.
 */
typedef struct {
    PyObject base;
    char live, nodes_readable, filtered, permitted;
    int _room;
    PyObject *state, *pod, *host, *_nodes, *get_node_name, *_get_node, *view, *scores;
    PyObject *dict; /* Holds the attributes that only Python reads. */
} Cycle;

typedef struct {
    PyObject base;
    PyObject *weak_references;
    Cycle *_cycle;
    PyObject *_fetched, *_node, *_images;
} NodeInfo;

static void cycle_dealloc(Cycle *self) {
    drop_all(&self->state, self + 1);
    release(self, cycle_dealloc);
}

static PyObject *cycle_successor(Cycle *self, PyObject *room) {
    PyObject *(*new_dict)(PyObject *, PyObject *, PyObject *) = PyType_GetSlot(&PyDict_Type, Py_tp_new);
    Cycle *next = allocate(cycle_type);
    if (!next) return NULL;
    next->live = next->nodes_readable = 1;
    next->_room = PyLong_AsLong(room);
    next->host = hold(self->host), next->view = hold(self->view), next->scores = Py_None;
    next->get_node_name = hold(self->get_node_name), next->_get_node = hold(self->_get_node);
    PyObject *fetch = PyObject_GetAttr(AS_OBJECT(next), _fetch_pod_name);
    int made = fetch && (next->pod = message_deferred(pod_type, fetch)) && (next->_nodes = PyDict_New()) &&
               (next->state = new_dict(state_type, NULL, NULL));
    drop(fetch);
    if (!made) return replace(&next->pod, NULL), drop(next), NULL;
    self->live = 0;
    replace(&self->state, NULL), replace(&self->pod, NULL);
    replace(&self->dict, NULL);
    PyDict_Clear(self->_nodes);
    return AS_OBJECT(next);
}

static PyType_Slot cycle_slots[] = {
    {Py_tp_methods, (PyMethodDef[]){{"successor", cycle_successor, METH_O}, {0}}},
    {Py_tp_dealloc, cycle_dealloc},
    {Py_tp_members,
     (PyMemberDef[]){
         {"live", Py_T_BOOL, offsetof(Cycle, live)},
         {"nodes_readable", Py_T_BOOL, offsetof(Cycle, nodes_readable)},
         {"filtered", Py_T_BOOL, offsetof(Cycle, filtered)},
         {"permitted", Py_T_BOOL, offsetof(Cycle, permitted)},
         {"_room", Py_T_INT, offsetof(Cycle, _room)},
         OBJECT_MEMBER(Cycle, state),
         OBJECT_MEMBER(Cycle, pod),
         OBJECT_MEMBER(Cycle, host),
         OBJECT_MEMBER(Cycle, _nodes),
         OBJECT_MEMBER(Cycle, get_node_name),
         OBJECT_MEMBER(Cycle, _get_node),
         OBJECT_MEMBER(Cycle, view),
         OBJECT_MEMBER(Cycle, scores),
         {"__dictoffset__", Py_T_PYSSIZET, offsetof(Cycle, dict), Py_READONLY},
         {0},
     }},
    {0},
};

static PyObject *cycle_node(Cycle *self, PyObject *name) {
    if (!self->live || !self->nodes_readable) /* Python has the words for it. */
        return PyObject_CallMethod(AS_OBJECT(self), "node", "O", name);
    PyObject *data;
    if (PyDict_Size(self->_nodes) && PyDict_GetItemRef(self->_nodes, name, &data)) return data;
    Span span;
    if (!(data = call_host(self->_get_node, name)) || self->_room <= 0) return data;
    if (span_of(data, &span) < 0 || PyDict_SetItem(self->_nodes, name, data) < 0)
        return drop(data), NULL;
    self->_room -= span.end - span.at + PyUnicode_GetLength(name);
    return data;
}

static PyObject *new_node_info(Cycle *cycle) {
    NodeInfo *self = allocate(node_info_type);
    if (!self) return NULL;
    self->_cycle = (Cycle *)hold(cycle);
    self->_fetched = self->_node = self->_images = Py_None;
    return AS_OBJECT(self);
}

static PyObject *node_info_call(PyObject *type, PyObject **args, size_t flagged_count, PyObject *names) {
    size_t count = flagged_count & ~PY_VECTORCALL_ARGUMENTS_OFFSET;
    if (names || count < 1 || count > 3) return fail(PyExc_TypeError, "only the scheduler makes a NodeInfo");
    NodeInfo *self = (NodeInfo *)new_node_info((Cycle *)args[0]);
    if (self && count > 1) self->_fetched = hold(args[1]);
    if (self && count > 2) self->_node = hold(args[2]);
    return AS_OBJECT(self);
}

static inline int is_usable(NodeInfo *self) {
    if (self->_cycle && self->_cycle->base.ob_type == cycle_type && self->_fetched && self->_node)
        return 1;
    return fail(PyExc_TypeError, "only the scheduler makes a NodeInfo"), 0;
}

static PyObject *node_info_name(NodeInfo *self, void *unused) {
    if (!is_usable(self)) return NULL;
    if (self->_fetched == Py_None) {
        Span span;
        PyObject *data = call_host(self->_cycle->get_node_name, NULL);
        PyObject *name = data && span_of(data, &span) == 0 ? text_of(span) : NULL;
        drop(data);
        if (!name) return NULL;
        self->_fetched = name;
    }
    return hold(self->_fetched);
}

static PyObject *node_info_node(NodeInfo *self, void *unused) {
    if (!is_usable(self)) return NULL;
    if (self->_node == Py_None) {
        Span span;
        PyObject *name = node_info_name(self, NULL);
        PyObject *data = name ? cycle_node(self->_cycle, name) : NULL;
        PyObject *node = data && span_of(data, &span) == 0 ? new_message(node_type, data, span) : NULL;
        drop(name);
        drop(data);
        if (!node) return NULL;
        self->_node = node;
    }
    return hold(self->_node);
}

static PyObject *node_info_getattr(NodeInfo *self, PyObject *name) {
    if (name == node_name) return node_info_node(self, NULL);
    return name == name_name ? node_info_name(self, NULL) : PyObject_GenericGetAttr(AS_OBJECT(self), name);
}

static void node_info_dealloc(NodeInfo *self) {
    if (self->weak_references) PyObject_ClearWeakRefs(AS_OBJECT(self));
    drop_all((PyObject **)&self->_cycle, self + 1);
    release(self, node_info_dealloc);
}

static PyType_Slot node_info_slots[] = {
    {Py_tp_dealloc, node_info_dealloc},
    {Py_tp_getattro, node_info_getattr},
    {Py_tp_vectorcall, node_info_call},
    {Py_tp_getset, (PyGetSetDef[]){{"name", node_info_name}, {"node", node_info_node}, {0}}},
    {Py_tp_members,
     (PyMemberDef[]){
         OBJECT_MEMBER(NodeInfo, _cycle),
         OBJECT_MEMBER(NodeInfo, _fetched),
         OBJECT_MEMBER(NodeInfo, _node),
         OBJECT_MEMBER(NodeInfo, _images),
         {"__weaklistoffset__", Py_T_PYSSIZET, offsetof(NodeInfo, weak_references), Py_READONLY},
         {0},
     }},
    {0},
};
