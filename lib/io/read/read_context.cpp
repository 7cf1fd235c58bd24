#include "io/read/read_context.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {

void ReadContext::require_room_for(const char* table, Index bytes) const {
  if (bytes - kFreeTableBytes <= max_memory) return;
  throw DeviceError(About{"max-memory"},
                    "not enough memory for the list of {}: {} is available, and --max-memory {} "
                    "would hold the list alone",
                    table, format_size(max_memory), format_size(bytes - kFreeTableBytes));
}

}  // namespace gpuproc
