/* A plug-in whose operators are those of a CANN operator package. It is no part of the library:
 * tilesink-compile builds it against the user's toolkit.
 *
 * CANN's compile infos and platform are C++ objects, which no image can hold. So the compile info
 * that tilesink sees is a flat recipe, and each process that tiles makes the objects from it. */
#include "chip.h"
#include "package.h"
#include "runtime.h"

/* The registry's header needs this one complete. */
#include <graph/any_value.h>

#include <base/registry/op_impl_space_registry_v2.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <dlfcn.h>
#include <memory>
#include <mutex>
#include <string_view>

/* CANN's functions take its own classes, which have the layout of our records. */
static_assert(sizeof(gert::Tensor) == sizeof(tsink_tensor), "this toolkit's records are not ours");

extern "C" {
TSINK_API const char *tsink_plugin_failure;
}

namespace bridge
{
namespace
{

/* The kernel's JSON and the chip's text follow, each with its NUL. */
struct recipe {
    uint64_t bytes; /* With the texts. */
    uint64_t hash;  /* Of all that follows it. */
    uint32_t core_type;
    uint32_t cores;
};

struct kernel {
    std::string recipe_bytes;
    fe::PlatFormInfos platform;
    std::unique_ptr<architecture> built_for;
    void *compile_info = nullptr;
};

struct cann_operator {
    const declaration *declared = nullptr;
    const gert::OpImplKernelRegistry::OpImplFunctionsV2 *functions = nullptr;
    std::vector<tsink_attr_spec> private_attrs;
    std::atomic<uint64_t> long_result_bytes{0}; /* Of the last one that outgrew a draft's zeros. */
    std::mutex lock;
    std::multimap<uint64_t, std::unique_ptr<kernel>> kernels; /* By their recipes' hashes. */
};

struct loaded_package {
    gert::OpImplSpaceRegistryV2 registry;
    std::map<std::string_view, cann_operator> operators;
    std::vector<tsink_operator> table;
};

/* Never destroyed, since CANN's libraries cannot be unloaded and may end before us. */
loaded_package *loaded;

cann_operator &operator_of(const tsink_context *context)
{
    return loaded->operators.at(tsink_op_type(context));
}

/* A context with the node of another and slots of its own. */
class side_context
{
  public:
    side_context(const tsink_context *model, const std::vector<uint64_t> &values, size_t inputs)
        : chains(values.size()), words(head_words + values.size() + 1)
    {
        for (size_t i = 0; i < values.size(); i++) {
            chains[i].data = values[i];
            words[head_words + i] = TSINK_ADDRESS(&chains[i]);
        }
        const tsink_context head = {inputs,
                                    values.size() - inputs,
                                    model->node_info,
                                    model->kernel_info,
                                    TSINK_ADDRESS(&words[head_words + inputs]),
                                    0};
        std::memcpy(words.data(), &head, offsetof(tsink_context, slots));
    }

    template <typename Context> uint32_t call(uint32_t (*function)(Context *))
    {
        return function(reinterpret_cast<Context *>(words.data()));
    }

  private:
    static constexpr size_t head_words = offsetof(tsink_context, slots) / sizeof(uint64_t);
    std::vector<tsink_chain> chains;
    std::vector<uint64_t> words;
};

/* Puts an object in a slot until the end of the scope. */
class loan
{
  public:
    loan(tsink_chain *chain, const void *object) : lent(chain), own(chain->data)
    {
        lent->data = TSINK_ADDRESS(object);
    }
    loan(const loan &) = delete;
    loan &operator=(const loan &) = delete;
    ~loan()
    {
        lent->data = own;
    }

  private:
    tsink_chain *lent;
    uint64_t own;
};

/* For a handler. The text lives as long as the exception. */
const char *exception_text() noexcept
{
    try {
        throw;
    } catch (const std::exception &exception) {
        return exception.what();
    } catch (...) {
        return "no std::exception";
    }
}

template <size_t bytes> void word_exception(char (&message)[bytes]) noexcept
{
    message[std::string_view(exception_text()).copy(message, bytes - 1)] = '\0';
}

uint64_t recipe_hash(std::string_view bytes)
{
    return std::hash<std::string_view>()(bytes.substr(offsetof(recipe, core_type)));
}

std::string write_recipe(const tsink_context *context)
{
    const tsink_platform *platform = tsink_parse_platform(context);
    std::string bytes(sizeof(recipe), '\0');
    bytes.append(tsink_parse_json(context)).append(1, '\0');
    bytes.append(chip_text(platform, tsink_parse_core_type(context))).append(1, '\0');
    recipe head = {bytes.size(), 0, tsink_parse_core_type(context), platform->ai_cores};
    std::memcpy(bytes.data(), &head, sizeof head);
    head.hash = recipe_hash(bytes);
    std::memcpy(bytes.data(), &head, sizeof head);
    return bytes;
}

void run_parse(const cann_operator &op, const tsink_context *context, const char *json,
               kernel &made)
{
    const auto &functions = *op.functions;
    std::unique_ptr<void, void (*)(void *)> info(functions.compile_info_creator(),
                                                 functions.compile_info_deleter);
    if (info == nullptr) {
        throw std::bad_alloc();
    }
    side_context parsing(context,
                         {TSINK_ADDRESS(json), TSINK_ADDRESS(&made.platform),
                          TSINK_ADDRESS(op.declared->type), TSINK_ADDRESS(info.get())},
                         3);
    uint32_t returned = 0;
    try {
        returned = parsing.call(functions.tiling_parse);
    } catch (...) {
        throw std::runtime_error(std::string("the parse function threw a C++ exception: ") +
                                 exception_text());
    }
    if (returned != 0) {
        throw std::runtime_error("the parse function returned " + std::to_string(returned) +
                                 " for the JSON " + json);
    }
    made.compile_info = info.release();
}

std::unique_ptr<kernel> make_kernel(const cann_operator &op, const tsink_context *context,
                                    const recipe &head, std::string_view bytes)
{
    const size_t json_end = bytes.find('\0', sizeof head);
    if (json_end >= bytes.size() - 1 || recipe_hash(bytes) != head.hash) {
        throw std::invalid_argument("the compile info is no recipe");
    }
    auto made = std::make_unique<kernel>();
    made->recipe_bytes = bytes;
    chip sections = read_chip(std::istringstream(&made->recipe_bytes[json_end + 1]));
    made->built_for = std::make_unique<architecture>(sections["version"]);
    make_platform(std::move(sections), made->platform);
    made->platform.SetCoreNumByCoreType(head.core_type == TSINK_CORE_VECTOR ? "VectorCore"
                                                                            : "AiCore");
    if (head.core_type == TSINK_CORE_MIXED) {
        made->platform.SetCoreNum(head.cores);
    }
    if (op.functions->tiling_parse != nullptr) {
        run_parse(op, context, &made->recipe_bytes[sizeof head], *made);
    }
    return made;
}

/* A recipe is made once in a process, and what it makes is kept. A failure is not. */
kernel &kernel_of(cann_operator &op, const tsink_context *context, std::string_view bytes)
{
    recipe head;
    std::memcpy(&head, bytes.data(), sizeof head);
    const std::lock_guard<std::mutex> guard(op.lock);
    for (auto [known, end] = op.kernels.equal_range(head.hash); known != end; ++known) {
        const std::string &own = known->second->recipe_bytes;
        if (own.data() == bytes.data() || own == bytes) {
            return *known->second;
        }
    }
    return *op.kernels.emplace(head.hash, make_kernel(op, context, head, bytes))->second;
}

/* Null if the context's compile info is missing or no recipe, or the parse function refuses it. */
kernel *context_kernel(cann_operator &op, const tsink_context *context)
{
    const void *start = tsink_compile_info(context, sizeof(recipe));
    recipe head = {};
    if (start != nullptr) {
        std::memcpy(&head, start, sizeof head);
    }
    if (head.bytes <= sizeof head || tsink_compile_info(context, head.bytes) == nullptr) {
        return nullptr;
    }
    try {
        return &kernel_of(op, context, {static_cast<const char *>(start), head.bytes});
    } catch (const std::exception &) {
        return nullptr;
    }
}

uint32_t parse(tsink_context *context) noexcept
{
    try {
        const kernel &made = kernel_of(operator_of(context), context, write_recipe(context));
        tsink_slot(context, context->input_slots)->data = TSINK_ADDRESS(made.recipe_bytes.data());
        return 0;
    } catch (...) {
        word_exception(tsink_parse_error(context)->message);
        return TSINK_FAILED;
    }
}

/* CANN's functions trust the framework to have checked this, and many would crash. */
bool expect_ports(const tsink_context *context, uint32_t first_port, const char *kinds)
{
    for (uint32_t i = 0; kinds[i] != '\0'; i++) {
        const uint32_t count = tsink_port_size(context, first_port + i);
        if (count == 0 ? kinds[i] == 'r' : count > 1 && kinds[i] != 'd') {
            return tsink_refuse(context, TSINK_FAULT_TENSOR_COUNT, first_port + i, 0, count, 1);
        }
    }
    return true;
}

/* Both are masks of input ports. */
bool expect_values(const tsink_context *context, uint64_t needed, uint64_t read_if_given)
{
    for (uint32_t port = 0; port < 64 && (needed | read_if_given) >> port != 0; port++) {
        for (uint32_t i = 0; i < tsink_port_size(context, TSINK_INPUT(port)); i++) {
            const tsink_tensor *tensor = tsink_port_tensor(context, TSINK_INPUT(port), i);
            /* A size without an address is a refresh that was forgotten. */
            const bool given = tsink_tensor_address(tensor) != 0 || tensor->data.bytes != 0;
            if (((needed | (given ? read_if_given : 0)) >> port & 1) == 0) {
                continue;
            }
            if (tensor->version != 0) { /* CANN's helpers would read the gaps. */
                return tsink_refuse(context, TSINK_FAULT_STRIDED, TSINK_INPUT(port), 0, 0, 0);
            }
            if (!tsink_expect_values(context, TSINK_INPUT(port), tensor)) {
                return false;
            }
        }
    }
    return true;
}

uint64_t needed_values(const cann_operator &op)
{
    return op.functions->inputs_dependency | op.functions->tiling_dependency |
           op.functions->host_inputs | op.declared->required_values;
}

uint32_t refuse_quoting(const tsink_context *context, uint32_t code, std::string_view text)
{
    int64_t words[3] = {};
    text.copy(reinterpret_cast<char *>(words), sizeof words);
    tsink_refuse(context, code, 0, words[0], words[1], words[2]);
    return TSINK_FAILED;
}

/* Runs `step` on a node with the declared ports, and turns an exception into a fault. */
template <uint32_t (*step)(cann_operator &, tsink_context *)>
uint32_t guarded(tsink_context *context) noexcept
{
    try {
        cann_operator &op = operator_of(context);
        return expect_ports(context, TSINK_INPUT(0), op.declared->input_kinds) &&
                       expect_ports(context, TSINK_OUTPUT(0), op.declared->output_kinds)
                   ? step(op, context)
                   : TSINK_FAILED;
    } catch (...) {
        return refuse_quoting(context, TSINK_FAULT_THREW, exception_text());
    }
}

/* The declared limit, which is SIZE_MAX where a library declares none. */
uint32_t tiling_limit(const cann_operator &op)
{
    const size_t bytes = op.functions->max_tiling_data_size;
    return bytes != 0 && bytes <= TSINK_MAX_IMAGE_BYTES / 2 ? static_cast<uint32_t>(bytes)
                                                            : TSINK_DEFAULT_TILING_CAPACITY;
}

/* Short of room, CANN's functions crash, cut their data short or fail without a reason, and many
 * leave fields unwritten. So they write to ample room, from which the result is copied. Only its
 * first `zero_bytes` are cleared: after them lies whatever earlier calls wrote. */
tsink_tiling_data make_draft(uint64_t least_bytes, uint64_t zero_bytes)
{
    static thread_local std::vector<uint8_t> room;
    room.resize(std::max<uint64_t>({room.size(), least_bytes, zero_bytes, 1 << 20}));
    tsink_tiling_data draft = {};
    draft.capacity = room.size();
    draft.data = TSINK_ADDRESS(std::memset(room.data(), 0, zero_bytes));
    return draft;
}

/* Before a second call, since a function may add to a result. */
void reset_results(tsink_context *context)
{
    for (uint32_t output = 0; output < TSINK_OUT_SIMT_BLOCK; output++) {
        if (output != TSINK_OUT_TILING_DATA && output != TSINK_OUT_WORKSPACE) {
            tsink_set_result_word(context, output, 0);
        }
    }
    tsink_vector *workspaces = tsink_workspace_vector(context);
    std::memset(tsink_vector_words(workspaces), 0, workspaces->capacity * sizeof(uint64_t));
    workspaces->size = 0;
}

uint32_t call_tiling(const cann_operator &op, kernel &made, tsink_context *context,
                     tsink_tiling_data &draft)
{
    const tsink_node_info *node = tsink_context_node(context);
    const uint64_t extras = node->inputs + node->outputs;
    const loan info(tsink_slot(context, extras + TSINK_EXTRA_COMPILE_INFO), made.compile_info);
    const loan platform(tsink_slot(context, extras + TSINK_EXTRA_PLATFORM), &made.platform);
    const loan room(tsink_result_chain(context, TSINK_OUT_TILING_DATA), &draft);
    return op.functions->tiling(reinterpret_cast<gert::TilingContext *>(context));
}

uint32_t tile(cann_operator &op, tsink_context *context)
{
    if (!expect_values(context, needed_values(op), op.declared->optional_values)) {
        return TSINK_FAILED;
    }
    kernel *made = context_kernel(op, context);
    if (made == nullptr) {
        tsink_refuse(context, TSINK_FAULT_COMPILE_INFO, 0, 0, 0, 0);
        return TSINK_FAILED;
    }
    const uint64_t capacity = tsink_tiling_record(context)->capacity;
    const uint64_t zero_bytes = std::max<uint64_t>(tiling_limit(op), op.long_result_bytes);
    tsink_tiling_data draft = make_draft(capacity, zero_bytes);
    uint32_t returned =
        made->built_for->conflict().empty() ? call_tiling(op, *made, context, draft) : 0;
    if (returned == 0 && draft.size > zero_bytes && draft.size <= capacity) {
        op.long_result_bytes = draft.size;
        reset_results(context);
        draft = make_draft(capacity, capacity);
        returned = call_tiling(op, *made, context, draft);
    }
    if (const std::string other = made->built_for->conflict(); !other.empty()) {
        return refuse_quoting(context, TSINK_FAULT_OTHER_CHIP, other);
    }
    if (returned != 0) {
        return returned;
    }
    void *to = tsink_tiling_claim(context, draft.size);
    if (to == nullptr) {
        return TSINK_FAILED;
    }
    std::memcpy(to, TSINK_AT(void, draft.data), draft.size);
    return 0;
}

/* CANN's shape functions write origin shapes, to outputs that are slots of their own. Only CANN's
 * graph engine can turn a new one into another format's, so there the described one must hold. */
uint32_t infer_shapes(cann_operator &op, tsink_context *context)
{
    const tsink_node_info *node = tsink_context_node(context);
    if (!expect_values(context, op.functions->inputs_dependency, 0)) {
        return TSINK_FAILED;
    }
    std::vector<uint64_t> tensors(node->inputs + node->outputs);
    std::vector<tsink_shape> described(tensors.size());
    for (size_t i = 0; i < tensors.size(); i++) {
        tensors[i] = tsink_slot(context, i)->data;
        described[i] = TSINK_AT(tsink_tensor, tensors[i])->shape.origin;
    }
    const uint32_t returned =
        side_context(context, tensors, node->inputs).call(op.functions->infer_shape);
    for (uint32_t port = 0; returned == 0 && port < node->output_ports; port++) {
        for (uint32_t i = 0; i < tsink_port_size(context, TSINK_OUTPUT(port)); i++) {
            const size_t slot = node->inputs + tsink_port_index(context, TSINK_OUTPUT(port), i);
            tsink_tensor *output = TSINK_AT(tsink_tensor, tensors[slot]);
            const tsink_shape &origin = output->shape.origin;
            const int32_t format = output->format.storage;
            if (format == output->format.origin || format == TSINK_FORMAT_ND) {
                output->shape.storage = origin;
            } else if (origin.rank != described[slot].rank ||
                       std::memcmp(&origin.dims, &described[slot].dims,
                                   origin.rank * sizeof(int64_t)) != 0) {
                tsink_refuse(context, TSINK_FAULT_FORMAT, TSINK_OUTPUT(port), 0, format,
                             output->format.origin);
                return TSINK_FAILED;
            }
        }
    }
    return returned;
}

/* One that has no default gets no kind: the node must give it. */
tsink_attr_spec private_attr(const char *name, const ge::AnyValue &value)
{
    tsink_attr_spec attr = {name, 0, 0, {}};
    if (const auto *integer = value.Get<int64_t>()) {
        attr.kind = TSINK_ATTR_INT;
        attr.value.integer = *integer;
    } else if (const auto *real = value.Get<float>()) {
        attr.kind = TSINK_ATTR_FLOAT;
        attr.value.real = *real;
    } else if (const auto *boolean = value.Get<bool>()) {
        attr.kind = TSINK_ATTR_BOOL;
        attr.value.boolean = *boolean;
    } else if (const auto *string = value.Get<std::string>()) {
        attr.kind = TSINK_ATTR_STRING;
        attr.value.string = string->c_str();
    } else if (const auto *integers = value.Get<std::vector<int64_t>>()) {
        attr.kind = TSINK_ATTR_LIST_INT;
        attr.count = integers->size();
        attr.value.integers = integers->data();
    } else if (const auto *reals = value.Get<std::vector<float>>()) {
        attr.kind = TSINK_ATTR_LIST_FLOAT;
        attr.count = reals->size();
        attr.value.reals = reals->data();
    }
    return attr;
}

uint32_t optional_ports(const char *kinds, uint32_t last_bit)
{
    uint32_t mask = 0;
    for (uint32_t i = 0; kinds[i] != '\0'; i++) {
        mask |= (kinds[i] == 'o' ? 1U : 0U) << std::min(i, last_bit);
    }
    return mask;
}

tsink_operator describe(cann_operator &op)
{
    const declaration &declared = *op.declared;
    const auto &functions = *op.functions;
    for (const auto &[name, value] : functions.private_attrs) {
        op.private_attrs.push_back(private_attr(name.GetString(), value));
    }
    tsink_operator ours = {};
    ours.type = declared.type;
    ours.tile = guarded<tile>;
    ours.value_inputs = needed_values(op) | declared.optional_values;
    ours.attrs = declared.attrs;
    ours.attr_count = declared.attr_count;
    ours.required_attrs = declared.required_attrs;
    ours.private_attrs = op.private_attrs.data();
    ours.private_attr_count = static_cast<uint32_t>(op.private_attrs.size());
    ours.input_names = declared.input_names;
    ours.output_names = declared.output_names;
    ours.optional_inputs = optional_ports(declared.input_kinds, 31);
    ours.optional_outputs = static_cast<uint16_t>(optional_ports(declared.output_kinds, 15));
    ours.infer_shapes = functions.infer_shape != nullptr ? guarded<infer_shapes> : nullptr;
    /* `parse` puts a recipe that the bridge owns in the place of this one. */
    ours.parse = parse;
    ours.create_compile_info = []() -> void * { return loaded; };
    ours.delete_compile_info = [](void *) {};
    ours.flat_compile_info_bytes = TSINK_SIZED_COMPILE_INFO;
    ours.flags = TSINK_OP_REPLACES | TSINK_OP_ALL_ATTRS | TSINK_OP_ANY_FORMAT |
                 TSINK_OP_CHECKS_VALUES | (ours.value_inputs == 0 ? TSINK_OP_SHAPES_ONLY : 0);
    /* Only a function for the AI CPU expects null data, and only in its tiling dependencies. */
    const bool gives_worst_case = (functions.tiling_dependency_placements >> 1 & 1) != 0 &&
                                  ours.value_inputs == functions.tiling_dependency;
    ours.tiling_limit_bytes = gives_worst_case ? 0 : tiling_limit(op);
    return ours;
}

void add_library(const char *path)
{
    /* The registry would only print why a library does not load, and report success. */
    if (dlopen(path, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE) == nullptr) {
        throw std::runtime_error(dlerror());
    }
    if (loaded->registry.AddSoToRegistry(gert::OppSoDesc({ge::AscendString{path}}, "")) != 0) {
        throw std::runtime_error(std::string("CANN's registry refuses ") + path);
    }
}

void load_package()
{
    for (const char *const *path = package.libraries; *path != nullptr; path++) {
        add_library(*path);
        const bool adds_operators = path == package.libraries || !package.first_library_only;
        for (const declaration *declared = package.declarations;
             adds_operators && declared->type != nullptr; declared++) {
            const auto *functions = loaded->registry.GetOpImpl(declared->type);
            if (functions != nullptr && functions->tiling != nullptr) {
                loaded->operators[declared->type].declared = declared;
            }
        }
    }
    if (loaded->operators.empty()) {
        throw std::runtime_error("no operator of the ops-info files has a tiling function there");
    }
    for (auto &[type, op] : loaded->operators) {
        op.functions = loaded->registry.GetOpImpl(op.declared->type);
        loaded->table.push_back(describe(op));
    }
}

tsink_plugin make_table() noexcept
{
    try {
        loaded = new loaded_package;
        load_package();
        return {TSINK_PLUGIN_VERSION, static_cast<uint32_t>(loaded->table.size()),
                loaded->table.data()};
    } catch (...) {
        static char failure[sizeof(tsink_error::message)];
        word_exception(failure);
        tsink_plugin_failure = failure;
        return {TSINK_PLUGIN_VERSION, 0, nullptr};
    }
}

} // namespace
} // namespace bridge

extern "C" TSINK_API const tsink_plugin tsink_plugin_table = bridge::make_table();
