#include "io/input.hpp"
#include "io/nisar/swaths.hpp"
#include "io/parts/parts.hpp"
#include "io/publish/draft.hpp"

namespace gpuproc {
namespace {

Json::Object describe_hdf5(Input& input) {
  Json::Object facts = describe_nisar(input.main());
  for (Json::Member& fact : describe_parts(input.main(), input.pool())) {
    facts.push_back(std::move(fact));
  }
  return facts;
}

Attributes origin_of_hdf5(Input& output) {
  if (!is_safe_to_open_hdf5(output.path())) throw InputError("it is damaged");
  Attributes root = output.main().attributes("/");
  if (!root.contains("gpuproc_version")) throw InputError("gpuproc did not write it");
  return root;
}

}  // namespace

// Files that links and virtual datasets lead to are noted by the reader, as it follows them.
const Format formats::kHdf5{
    .name = "HDF5",
    .suffix = ".h5",
    .takes_parts = true,
    .compresses = true,
    .for_each_file = [](const std::filesystem::path& path,
                        const FileVisitor& visit) { visit(path); },
    .open = [](const Place& place,
               const ContextPtr& context) { return open_hdf5(place.path, context); },
    .describe = describe_hdf5,
    .create =
        [](const Draft& draft, const Layout& layout) {
          return create_hdf5(draft.staged(), layout, draft.writing(), draft.pool());
        },
    .origin = origin_of_hdf5,
    .reopen =
        [](const Draft& draft) {
          return reopen_hdf5(draft.staged(), draft.writing(), draft.pool());
        }};

}  // namespace gpuproc
