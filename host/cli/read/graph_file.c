/* A graph file, whose nodes are those of a case. */
#include "host/cli/read/case.h"

#include "host/cli/read/case_parts.h"
#include "layout/build/node_info.h"

/* Tiling runs on the host here, so every value is a constant. */
static void make_values_constant(const tsink_node *node)
{
    for (uint32_t index = 0; index < node->input_count + node->output_count; index++) {
        const tsink_port *port = tsink_node_port(node, index);
        for (uint32_t i = 0; i < port->count; i++) {
            tsink_tensor_spec *tensor = (tsink_tensor_spec *)&port->tensors[i];
            tensor->flags &= ~(uint32_t)TSINK_TENSOR_REFRESH;
            tensor->address = tensor->record_address = 0;
        }
    }
}

/* `places` maps each name of the graph to the index of its node, or to null if two have it. */
static void read_edge(const cli_field *field, const tsink_graph *graph, const json_t *places,
                      tsink_edge *edge)
{
    if (json_is_null(field->json)) {
        return;
    }
    cli_check_keys(field, CLI_KEYS("node", "output", "instance"));
    const cli_field source = cli_required(field, "node");
    const char *name = cli_read_string(&source);
    const json_t *place = json_object_get(places, name);
    if (name != NULL && !json_is_integer(place)) {
        cli_refuse(&source, "%s node of this graph is named \"%.80s\"",
                   place == NULL ? "no" : "more than one", name);
    }
    edge->node = &graph->nodes[json_integer_value(place)];
    edge->output = cli_read_count(CLI_MEMBER(field, "output"));
    edge->instance = cli_read_count(CLI_MEMBER(field, "instance"));
}

static void read_edges(const cli_field *field, const tsink_graph *graph, const json_t *places,
                       tsink_graph_node *item)
{
    tsink_edge *edges = cli_read_list(field, TSINK_MAX_TENSORS, sizeof *edges, &item->edge_count);
    item->edges = edges;
    for (uint32_t i = 0; i < item->edge_count; i++) {
        read_edge(CLI_ITEM(field, i), graph, places, &edges[i]);
    }
}

static void link_nodes(const cli_field *list, const tsink_graph *graph, tsink_graph_node *nodes)
{
    json_t *places = json_object();
    for (uint32_t i = 0; i < graph->node_count && cli_is_good(list); i++) {
        const char *name = tsink_node_name(&nodes[i].node);
        json_object_set_new(places, name,
                            json_object_get(places, name) == NULL ? json_integer(i) : json_null());
    }
    for (uint32_t i = 0; i < graph->node_count && cli_is_good(list); i++) {
        read_edges(CLI_MEMBER(CLI_ITEM(list, i), "edges"), graph, places, &nodes[i]);
    }
    json_decref(places);
}

static void read_node(const cli_field *field, const tsink_platform *platform,
                      tsink_graph_node *item)
{
    cli_check_keys(field, CLI_KEYS(CLI_NODE_KEYS, "edges", "stream", "subgraphs"));
    cli_read_node(field, &item->node);
    item->node.platform = platform;
    make_values_constant(&item->node);
    item->kernel = item->node.kernel;
    item->stream = cli_read_count(CLI_MEMBER(field, "stream"));
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static tsink_graph read_graph(const cli_field *field, const tsink_platform *platform, int depth)
{
    if (depth > TSINK_MAX_GRAPH_DEPTH) {
        /* Without a place, since the whole way here would fill the message. */
        cli_refuse(&(cli_field){.error = field->error},
                   "a graph is nested %d deep; the limit is %d", depth, TSINK_MAX_GRAPH_DEPTH);
    }
    const cli_field list = cli_required(field, "nodes");
    tsink_graph graph = {0};
    tsink_graph_node *nodes = cli_read_list(&list, UINT32_MAX, sizeof *nodes, &graph.node_count);
    graph.name = cli_read_string(CLI_MEMBER(field, "name"));
    graph.nodes = nodes;
    for (uint32_t i = 0; i < graph.node_count && cli_is_good(field); i++) {
        const cli_field node = cli_item(&list, i);
        const cli_field inner = cli_member(&node, "subgraphs");
        tsink_graph *subgraphs =
            cli_read_list(&inner, UINT32_MAX, sizeof *subgraphs, &nodes[i].subgraph_count);
        read_node(&node, platform, &nodes[i]);
        nodes[i].subgraphs = subgraphs;
        for (uint32_t j = 0; j < nodes[i].subgraph_count && cli_is_good(field); j++) {
            cli_check_keys(CLI_ITEM(&inner, j), CLI_KEYS("name", "nodes"));
            subgraphs[j] = read_graph(CLI_ITEM(&inner, j), platform, depth + 1);
        }
    }
    link_nodes(&list, &graph, nodes);
    return graph;
}

tsink_graph cli_read_graph(const cli_field *root)
{
    cli_chip chip = {0};
    cli_check_keys(root, CLI_KEYS("name", "platform", "nodes"));
    cli_read_platform(CLI_MEMBER(root, "platform"), &chip);
    tsink_graph graph = read_graph(root, chip.platform, 0);
    graph.name = graph.name != NULL ? graph.name : "root";
    return graph;
}
