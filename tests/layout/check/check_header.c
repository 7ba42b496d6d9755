/* Defects in the records that tilesink adds: preamble, header, links and bundle. */
#include "tests/layout/check/defects.h"

TEST(every_sample_passes_with_or_without_a_callback)
{
    for (sample which = 0; which < SAMPLE_COUNT; which++) {
        subject_open(which);
        CHECK_EQ(image_warnings(&subject) != 0, which >= SAMPLE_CANN);
    }
}

TEST(no_image)
{
    subject_open(SAMPLE_ATTENTION);
    subject.reserved[1] = 1;
    CHECK_FAILS(tsink_image_check(&subject, NULL, NULL, &test_error), TSINK_ERR_INVALID,
                "reserved");
    CHECK_FAILS(tsink_image_check(&(tsink_image){0}, NULL, NULL, &test_error), TSINK_ERR_INVALID,
                "no data");
    CHECK_EQ(tsink_image_check(NULL, NULL, NULL, NULL), TSINK_ERR_INVALID);
}

TEST(cut_short)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    subject.bytes--;
    EXPECT_PROBLEM(&root->upload_bytes, "but the image is cut short at");
    subject.bytes = 63;
    EXPECT_PROBLEM(root, "header: cut short at 63 bytes, expected at least 64");
    CHECK_EQ(tsink_image_check(&subject, NULL, NULL, NULL), TSINK_ERR_CORRUPT);
}

TEST(unfinished_image)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    REFUSED(root->magic, 0, "magic is 0x0000000000000000, expected \"TSINKIMG\"");
}

TEST(newer_version)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    root->version = 3;
    CHECK_FAILS(tsink_image_check(&subject, NULL, NULL, &test_error), TSINK_ERR_VERSION,
                "format version 3 is newer than version 2");
    CHECK_EQ(test_error.status, TSINK_ERR_VERSION);
}

TEST(version_zero)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    REFUSED(root->version, 0, "version is 0, expected 1");
}

TEST(misaligned_base)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    REFUSED(root->base, 0x1040, "base is 0x1040, expected a multiple of 128");
}

TEST(null_base_or_one_that_wraps)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    REFUSED(root->base, 0, "base is 0x0, expected 0x1 to");
    REFUSED(root->base, -128ULL, "base is 0xffffffffffffff80, expected 0x1 to");
}

TEST(base_changed_without_a_rebase)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    REFUSED_ELSEWHERE(root->base, 0x1000, "outside the image (0x1000 to");
}

TEST(image_over_a_gibibyte)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    REFUSED_ELSEWHERE(root->total_bytes, (1U << 30) + 1,
                      "1073741825 bytes; the limit is 1073741824");
}

TEST(sizes_that_disagree)
{
    tsink_header *header = subject_open(SAMPLE_ATTENTION);
    tsink_preamble *root = &header->preamble;
    REFUSED(root->upload_bytes, 255, "upload_bytes is 255, expected 256 to");
    REFUSED(root->upload_bytes, 256, "upload_bytes is 256, expected");
    REFUSED(root->total_bytes, 1 << 20, "total_bytes is 1048576, expected");
    REFUSED_ELSEWHERE(root->total_bytes, 300, "expected 256 to 300");
    REFUSED_ELSEWHERE(header->tiling_capacity, 4096, "total_bytes is");
}

TEST(misaligned_report)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    REFUSED(root->report_offset, 64, "report_offset is 64, expected a multiple of 128");
}

TEST(unknown_flags_or_those_of_a_member_or_a_scratch_image)
{
    tsink_preamble *root = subject_open(SAMPLE_ATTENTION);
    REFUSED(root->flags, 1 << 7, "flags are 0x80, expected 0x0 and any of 0x12f");
    REFUSED(root->flags, TSINK_IMAGE_MEMBER, "flags are 0x10");
    REFUSED(root->flags, TSINK_IMAGE_SIZING, "flags are 0x40");
}

TEST(a_size_for_a_part_that_is_external)
{
    tsink_header *header = subject_open(SAMPLE_OUTSIDE);
    REFUSED(header->compile_info_bytes, 8, "compile_info_bytes is 8, expected 0");
    header->preamble.total_bytes += 64;
    REFUSED(header->tiling_capacity, 64, "tiling_capacity is 64, expected 0");
}

TEST(max_block_dim_out_of_range)
{
    tsink_header *header = subject_open(SAMPLE_ATTENTION);
    REFUSED(header->max_block_dim, 0, "max_block_dim is 0, expected 1 to 65535");
    REFUSED(header->max_block_dim, 65536, "max_block_dim is 65536");
}

TEST(task_with_a_workspace_address)
{
    tsink_header *header = subject_open(SAMPLE_ATTENTION);
    REFUSED(header->task.workspace, 0x1000, "the task's workspace is 0x1000, expected null");
}

TEST(task_with_another_op_type)
{
    tsink_header *header = subject_open(SAMPLE_ATTENTION);
    REFUSED(header->task.op_type, *subject_pointer("op name"), "op type: address points to");
}

TEST(more_links_than_fit)
{
    tsink_header *header = subject_open(SAMPLE_ATTENTION);
    REFUSED_ELSEWHERE(header->link_count, 1 << 20, "expected 8388864 to");
}

TEST(link_to_no_tensor_or_out_of_order)
{
    tsink_link *links = (tsink_link *)((tsink_header *)subject_open(SAMPLE_OUTSIDE) + 1);
    REFUSED(links[2].slot, 6, "link 2: slot is 6, expected at least 3 and below 6");
    REFUSED(links[1].slot, 1, "link 1: slot is 1, expected at least 2");
}

TEST(link_past_the_address_table)
{
    tsink_link *links = (tsink_link *)((tsink_header *)subject_open(SAMPLE_OUTSIDE) + 1);
    REFUSED(links[0].word, 2, "link 0: word is 2, but the address table has 2");
}

TEST(address_table_out_of_place)
{
    tsink_preamble *root = subject_open(SAMPLE_OUTSIDE);
    REFUSED(root->table, root->table + 8, "expected a multiple of 64");
    REFUSED(root->table, SAMPLE_BASE, "address table: 16 bytes at offset 0 overlap");
    REFUSED_ELSEWHERE(root->table_words, 1000, "address table: 8000 bytes at offset");
}

TEST(address_table_that_runs_past_its_bundle)
{
    tsink_preamble *root = subject_open(SAMPLE_LAYERS);
    for (int node = 0; node < 3; node++) {
        ((tsink_preamble *)subject_part(test_format("node %d: header", node)))->table_words = 1000;
    }
    REFUSED_ELSEWHERE(root->table_words, 1000, "address table: 8000 bytes at offset");
}

TEST(report_that_names_no_node)
{
    subject_open(SAMPLE_EXPERTS);
    tsink_report *report = subject_part("report");
    REFUSED(report->failed_node, 3, "failed_node is 3, expected 0 to 2");
    REFUSED(report->latest_node, 3, "latest_node is 3, expected 0 to 2");
}

TEST(a_failed_launch_is_a_warning)
{
    subject_open(SAMPLE_EXPERTS);
    tsink_report *report = subject_part("report");
    *report = (tsink_report){5, 3, 1, 2, .first.code = 9, .latest.code = 20};
    EXPECT_WARNING(&report->first, "report: launch 3 failed at node 1, with fault 9");
    EXPECT_WARNING(&report->latest, "report: launch 5 failed at node 2, with fault 20");
    report->launches = 3;
    CHECK_EQ(image_warnings(&subject), 1);
    *report = (tsink_report){.launches = 5};
    CHECK_EQ(image_warnings(&subject), 0);
}

TEST(bundle_with_flags)
{
    tsink_preamble *root = subject_open(SAMPLE_EXPERTS);
    REFUSED(root->flags, 1, "bundle header: flags is 1, expected 0");
}

TEST(bundle_whose_report_is_not_its_end)
{
    tsink_preamble *root = subject_open(SAMPLE_EXPERTS);
    REFUSED(root->total_bytes, 1 << 20, "total_bytes is 1048576, expected");
    REFUSED(root->report_offset, 128, "report_offset is 128, expected");
    root->total_bytes = root->upload_bytes -= 8;
    REFUSED(root->report_offset, root->report_offset - 8, "expected a multiple of 128");
}

TEST(bundle_of_no_nodes_or_too_many)
{
    tsink_bundle *bundle = subject_open(SAMPLE_EXPERTS);
    REFUSED(bundle->node_count, 0, "node_count is 0, expected 1 to");
    REFUSED(bundle->node_count, 4097, "node_count is 4097, expected 1 to");
}

static tsink_member *open_members(sample which)
{
    return (tsink_member *)((tsink_bundle *)subject_open(which) + 1);
}

TEST(member_out_of_place)
{
    tsink_member *members = open_members(SAMPLE_EXPERTS);
    REFUSED(members[1].offset, 1 << 20, "member 1: offset is 1048576, expected 88 to");
    REFUSED(members[1].offset, 192, "member 1: offset is 192, expected a multiple of 128");
    REFUSED_ELSEWHERE(members[1].offset, 256, "node 1: header: magic is");
}

TEST(members_that_overlap)
{
    tsink_member *members = open_members(SAMPLE_EXPERTS);
    tsink_preamble *last = subject_part("node 2: header");
    REFUSED_ELSEWHERE(members[1].offset, 128, "node 1: header: the node takes bytes 128 to");
    REFUSED(last->total_bytes, 1 << 20, "node 2: header: the node takes bytes");
}

TEST(leader_that_comes_later)
{
    tsink_member *members = open_members(SAMPLE_EXPERTS);
    REFUSED(members[1].leader, 2, "member 1: leader is 2, expected 0 to 1");
}

TEST(leader_that_follows_another)
{
    tsink_member *members = open_members(SAMPLE_EXPERTS);
    REFUSED_ELSEWHERE(members[1].leader, 0, "member 2: leader is 1, which follows 0");
}

TEST(leader_of_another_op_type)
{
    subject_open(SAMPLE_EXPERTS);
    char *type = subject_part("node 2: op type");
    REFUSED(type[0], 'B', "node 2: op type: differs from that of the leader");
}

TEST(leader_whose_results_are_external)
{
    subject_open(SAMPLE_EXPERTS);
    tsink_preamble *leader = subject_part("node 1: header");
    *subject_pointer("node 1: workspace") = SAMPLE_OUTSIDE_BASE;
    REFUSED(leader->flags, leader->flags | TSINK_IMAGE_EXTERNAL_WORKSPACE,
            "node 2: header: its leader's flags are 0x18");
}

TEST(follower_that_does_not_point_to_its_leader)
{
    subject_open(SAMPLE_EXPERTS);
    tsink_chain *chain = subject_part("node 2: tiling data chain");
    REFUSED(chain->data, *subject_pointer("node 0: tiling data"), "node 2: tiling data: chain");
    chain = subject_part("node 2: workspace chain");
    REFUSED(chain->data, *subject_pointer("node 0: workspace"), "node 2: workspace: chain");
}

TEST(member_that_disagrees_with_its_bundle)
{
    subject_open(SAMPLE_LAYERS);
    tsink_preamble *member = subject_part("node 1: header");
    REFUSED(member->version, 1, "node 1: header: version is 1, expected 2");
    REFUSED(member->table_words, 1, "table_words is 1, expected 2");
    REFUSED(member->flags, 0, "flags are 0x0, expected 0x10");
    REFUSED(member->base, SAMPLE_BASE, "node 1: header: base is 0x124000000000, expected");
    REFUSED(member->table, member->table + 8, "node 1: address table: address points to");
}
