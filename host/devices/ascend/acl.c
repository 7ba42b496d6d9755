#include "host/devices/ascend/acl.h"

#include "layout/error.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

tsink_acl_calls tsink_acl;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool started;
/* A context that we made stays current in its threads, where a later device would take it for the
 * caller's and lose it when the first one closes. So its users are counted. */
static void *own_context;
static size_t own_users;

/* The results by which a synchronization tells of a task that crashed or ran out of time. */
static const char *task_failure(int result)
{
    switch (result) {
    case 507017:
    case 507018:
        return " (a task failed on the AI CPU; device arm names the op)";
    case 507014:
    case 507015:
    case 507034:
    case 507035:
        return " (a task failed on an AI Core)";
    default:
        return "";
    }
}

tsink_status tsink_acl_check(int result, const char *what, tsink_error *error)
{
    if (result == 0) {
        return TSINK_OK;
    }
    const char *text = tsink_acl.aclGetRecentErrMsg();
    tsink_error_set(error, result == TSINK_ACL_NO_MEMORY ? TSINK_ERR_NO_MEMORY : TSINK_ERR_DEVICE,
                    "ascend could not %s: ACL error %d%s%s%.400s", what, result,
                    task_failure(result), text != NULL ? ": " : "", text != NULL ? text : "");
    for (char *end = error != NULL ? error->message : NULL;
         end != NULL && (end = strpbrk(end, "\r\n")) != NULL;) {
        *end = ' ';
    }
    return result == TSINK_ACL_NO_MEMORY ? TSINK_ERR_NO_MEMORY : TSINK_ERR_DEVICE;
}

/* The library starts threads, so it is never closed. */
static tsink_status load(tsink_error *error)
{
    void *library = dlopen("libacl_rt.so", RTLD_NOW | RTLD_LOCAL);
    tsink_error first;
    if (library == NULL) {
        tsink_error_set(&first, TSINK_ERR_NOT_FOUND, "%s", dlerror());
        library = dlopen("libascendcl.so", RTLD_NOW | RTLD_LOCAL);
        if (library == NULL) {
            return TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                              "device ascend needs CANN's runtime: install CANN 8.5 or later and "
                              "its driver, and source its set_env.sh (%.300s)",
                              first.message);
        }
    }
    const char *missing = NULL;
#define FIND(result, name, ...)                        \
    *(void **)&tsink_acl.name = dlsym(library, #name); \
    missing = tsink_acl.name == NULL ? #name : missing;
    TSINK_ACL_CALLS(FIND)
    return missing == NULL
               ? TSINK_OK
               : TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                            "device ascend needs %s: install CANN 8.5 or later", missing);
}

/* The runtime is the whole process's, so it is never finalized. */
static tsink_status start(tsink_error *error)
{
    const tsink_status status = started ? TSINK_OK : load(error);
    if (status != TSINK_OK) {
        return status;
    }
    uint32_t count = 0;
    int result = started ? 0 : tsink_acl.aclInit(NULL);
    started = result == 0 || result == TSINK_ACL_ALREADY_STARTED;
    result = started ? tsink_acl.aclrtGetDeviceCount(&count) : result;
    return result == 0 && count != 0
               ? TSINK_OK
               : TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                            "device ascend needs a chip: install one with its driver, or check "
                            "ASCEND_RT_VISIBLE_DEVICES (ACL result %d)",
                            result);
}

static int take_context(void **out_context, bool *out_counted)
{
    int result = tsink_acl.aclrtGetCurrentContext(out_context);
    if (result != 0 && result != TSINK_ACL_NO_CONTEXT) {
        return result;
    }
    if (result != 0) {
        (void)tsink_acl.aclGetRecentErrMsg(); /* Or the next error would begin with this one. */
    }
    if (result == 0 && *out_context != NULL && (own_users == 0 || *out_context != own_context)) {
        return 0;
    }
    result = own_users == 0 ? tsink_acl.aclrtSetDevice(0)
                            : tsink_acl.aclrtSetCurrentContext(own_context);
    if (result != 0) {
        return result;
    }
    *out_counted = true;
    result = own_users++ == 0 ? tsink_acl.aclrtGetCurrentContext(&own_context) : 0;
    *out_context = own_context;
    return result;
}

tsink_status tsink_acl_join(void **out_context, bool *out_counted, tsink_error *error)
{
    pthread_mutex_lock(&lock);
    const tsink_status status =
        TSINK_STEPS(start(error), tsink_acl_check(take_context(out_context, out_counted),
                                                  "get a context", error));
    pthread_mutex_unlock(&lock);
    return status;
}

void tsink_acl_part(void)
{
    pthread_mutex_lock(&lock);
    if (--own_users == 0) {
        (void)tsink_acl.aclrtResetDevice(0);
        own_context = NULL;
    }
    pthread_mutex_unlock(&lock);
}
