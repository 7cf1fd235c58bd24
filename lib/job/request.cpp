#include "job/request.hpp"

#include "io/parts/parts.hpp"
#include "job/inspection.hpp"

namespace gpuproc {
namespace {

int gzip_level(const std::string& text) {
  const Index level = values::position(text);
  if (level > 9) throw UsageError("the level must be 0 to 9, not {}", text);
  return static_cast<int>(level);
}

void refuse_shard_conflicts(const JobOptions& job) {
  if (job.shard->count > kMostParts) {
    throw UsageError(About{"shard"}, "--shard: the limit is {} parts", kMostParts);
  }
  if (job.parts && job.parts != job.shard->count) {
    throw UsageError(About{"parts"},
                     "--shard K/N computes one of N parts, which --parts {} contradicts",
                     *job.parts);
  }
  if (!job.csv.empty() || !job.png.empty()) {
    throw UsageError(About{job.csv.empty() ? "png" : "csv"},
                     "--csv and --png need the whole output; pass them to gpuproc merge");
  }
}

}  // namespace

Shard parse_shard(const std::string& text) {
  const std::vector<std::string> numbers = split(text, '/');
  if (numbers.size() != 2) throw UsageError("'{}' is not K/N or auto", text);
  const Index index = values::position(numbers[0]);
  const Index count = values::count(numbers[1]);
  if (index >= count) throw UsageError("K counts from 0, so it must be below N in '{}'", text);
  return {index, count};
}

void JobOptions::declare_reading(OptionTable& table) {
  declare_storage(table, reading);
  table
      .flag("allow-sparse", reading.allow_sparse,
            "Accept an input with over 1 GiB of chunks that were never written")
      .affects_values = false;
}

void JobOptions::declare_memory(OptionTable& table) {
  table.section("Running");
  table.value("max-memory", "SIZE", max_memory, values::size,
              "Limit the working buffers, as in 64M or 1.5G; default: the free memory");
  table.flag("dry-run", dry_run, "Check the input, print the plan, write nothing");
}

void JobOptions::declare_running(OptionTable& table) {
  declare_memory(table);
  table.value("chunk-rows", "N", chunking.rows, values::count,
              "Compute at most N output rows at a time");
  table
      .value("chunks", "N", chunking.count, values::count,
             "In place of --chunk-rows: compute the output in N equal chunks")
      .excludes = {"chunk-rows"};
  table.value("parts", "N", parts, values::count_up_to(kMostParts),
              "Write N part files at once, and OUT as a view of them");
  table
      .add({"shard", Option::Kind::value, "K/N", "Compute only part K of N, from 0, for merge",
            [this](const std::string& text) { shard = parse_shard(text); }})
      .type = Option::Type::share;
}

void JobOptions::declare_output(OptionTable& table) {
  table.section("Output");
  table.flag("overwrite", overwrite, "Replace an existing OUT");
  table.flag("skip-existing", skip_existing, "Do nothing if OUT exists").excludes = {"overwrite"};
  table.flag("no-sync", no_sync, "Skip the flush to disk before the final rename");
  const auto compress = [this](const std::string& text) {
    if (text != "false") writing.gzip_level = gzip_level(text == "true" ? "4" : text);
  };
  table
      .add({"compress", Option::Kind::optional_value, "LEVEL",
            "Compress the output; LEVEL is 0 to 9, and by default 4", compress})
      .type = Option::Type::number;
  declare_complex_names(table);
}

void JobOptions::declare_complex_names(OptionTable& table) {
  table
      .choice<std::string>(
          "complex-names", complex_names, {{"r,i", "r,i"}, {"real,imag", "real,imag"}},
          "The names of a complex value's parts; default r,i, for h5py. Octave needs real,imag")
      .spell = [this] { return complex_names == "real,imag" ? Json(*complex_names) : Json(); };
}

void JobOptions::declare_companions(OptionTable& table, bool has_table) {
  table.section("Output");
  if (has_table) table.path("csv", "FILE", csv, "Also write the detections as CSV");
  table.path("png", "FILE", png, "Also draw the output, as gpuproc plot does");
}

void JobOptions::declare_merge(OptionTable& table) {
  table.flag("copy", copy, "Make OUT one self-contained file, and remove the parts");
  table.flag("keep-parts", keep_parts, "With --copy, leave the parts in place");
  declare_memory(table);
}

void Request::declare_job_options(OptionTable& table) {
  const bool reads = !is_merge() && operation->inputs != Operation::InputCount::none;
  if (is_merge()) job.declare_merge(table);
  if (reads) job.declare_reading(table);
  if (reads) job.declare_running(table);
  job.declare_output(table);
  if (reads || is_merge()) job.declare_companions(table, is_merge() || operation->table);
}

void Request::set(const OptionTexts& texts) {
  OptionTable common;
  declare_job_options(common);
  for (const auto& [name, text] : texts) {
    if (is_merge() || common.find(name) != nullptr) {
      common.set(name, text);
    } else {
      options.emplace_back(name, text);
    }
  }
}

std::unique_ptr<Task> Request::make_task() const {
  if (is_merge()) return nullptr;
  std::unique_ptr<Task> task = operation->make_task();
  OptionTable table;
  task->declare(table);
  table.set(options);
  // OUT's name asks for a GeoTIFF, unless --format asks for something that cannot be one.
  const std::string ending = lower_case(output.path.extension().string());
  const Option* format = table.find("format");
  if ((ending == ".tif" || ending == ".tiff") && !output.in_memory() && format != nullptr &&
      std::ranges::count(format->choices, "geotiff") > 0 &&
      std::ranges::none_of(options, [](const auto& option) {
        return option.first == "format" && lower_case(option.second) != "planes";
      })) {
    table.set("format", "geotiff");
  }
  return task;
}

const Format& Request::format(const Task* task) const {
  if (output.in_memory()) return formats::kMemory;
  return task != nullptr ? task->file_format() : formats::kHdf5;
}

void Request::name_complex_parts(Attributes& root) const {
  const std::string present = text_in(root, "complex_names").value_or("r,i");
  if (job.complex_names.value_or(present) == present) return;
  if (is_merge() && !job.copy) {
    throw UsageError(About{"complex-names"},
                     "--complex-names: the parts have {}, and so must a view of them; add --copy",
                     present);
  }
  root["complex_names"] = *job.complex_names;
}

void Request::refuse_conflicts(const Format& format) const {
  if (job.overwrite && job.skip_existing) {
    throw UsageError(About{"overwrite"}, "--overwrite excludes --skip-existing");
  }
  if (is_merge() && !format.takes_parts) throw UsageError("merge needs the path of the output");
  if ((job.shard || job.parts) && !format.takes_parts) {
    const std::string option = job.shard ? "shard" : "parts";
    throw UsageError(About{option}, "--{} writes HDF5, not a {} output; leave out one of the two",
                     option, format.name);
  }
  if (job.writing.gzip_level && !format.compresses) {
    throw UsageError(About{"compress"}, "--compress is for HDF5, not for a {} output", format.name);
  }
  if (job.complex_names && &format != &formats::kHdf5) {
    throw UsageError(About{"complex-names"}, "--complex-names is for HDF5, not for a {} output",
                     format.name);
  }
  if (job.shard) refuse_shard_conflicts(job);
}

}  // namespace gpuproc
