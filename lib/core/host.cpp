#include "core/host.hpp"

namespace gpuproc {

// Not inline, or a wheel's module would have another than the library that it calls.
Host& host() {
  static Host the_host;
  return the_host;
}

}  // namespace gpuproc
