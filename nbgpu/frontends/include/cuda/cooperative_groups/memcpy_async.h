#pragma once
#pragma clang system_header

#include <nbgpu/groups.h>

namespace cooperative_groups {

// The copy is done at once, each thread taking its share; `wait` makes it whole for all of them.
template <class Group>
__NBGPU_DEVICE_FN void memcpy_async(const Group &group, void *to, const void *from, size_t bytes) {
    for (size_t i = group.thread_rank(); i < bytes; i += group.size()) ((char *)to)[i] = ((const char *)from)[i];
}
template <class Group> __NBGPU_DEVICE_FN void wait(const Group &group) { group.sync(); }
template <unsigned, class Group> __NBGPU_DEVICE_FN void wait_prior(const Group &group) { group.sync(); }

}  // namespace cooperative_groups
