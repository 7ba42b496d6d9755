/* What tilesink-compile found in a CANN operator package. It writes the source that defines it. */
#ifndef TSINK_HOST_CANN_PACKAGE_H
#define TSINK_HOST_CANN_PACKAGE_H

#include <string_view>
#include <tilesink/device.h>

namespace bridge
{

/* An operator as the package's ops-info files declare it. */
struct declaration {
    const char *type;
    /* Each list ends with null. */
    const char *const *input_names;
    const char *const *output_names;
    /* A letter for each port: 'r' is required, 'o' optional and 'd' dynamic. */
    const char *input_kinds;
    const char *output_kinds;
    /* Bit n: the `valueDepend` of input n. */
    uint64_t required_values;
    uint64_t optional_values;
    const tsink_attr_spec *attrs;
    uint32_t attr_count;
    uint64_t required_attrs;
};

struct package_files {
    const declaration *declarations; /* Ends with a null type. */
    /* Ends with null. Where two libraries register the same thing, the earlier one counts. */
    const char *const *libraries;
    bool first_library_only;     /* The others only add to the operators that the first tiles. */
    const char *platform_folder; /* The toolkit's. */
    const char *runtime_library; /* The toolkit's; it may be absent. */
};

extern const package_files package;

/* The file of stand_in.cpp's shared library. */
extern const std::string_view stand_in_file;

} // namespace bridge

#endif
