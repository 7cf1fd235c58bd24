#include "apps/gpuproc/polsar/scene_processor.hpp"

#include <cmath>

#include "apps/gpuproc/values.hpp"
#include "io/polsarpro.hpp"

namespace gpuproc::polsar {
namespace {

Index odd_window(const std::string& text) {
  const Index window = values::count(text);
  if (window % 2 == 0) throw UsageError("the window must be odd, to have a centre, not {}", text);
  return window;
}

/// Exact at multiples of 90 degrees.
Complex64 polar(double amplitude, double degrees) {
  const double turned = std::remainder(degrees, 360);
  const double quarters = std::round(turned / 90);
  const double radians = (turned - 90 * quarters) * std::numbers::pi / 180;
  Complex64 value{static_cast<float>(amplitude * std::cos(radians)),
                  static_cast<float>(amplitude * std::sin(radians))};
  for (int i = 0; i < static_cast<int>(quarters) + 4; ++i) value = {-value.im, value.re};
  return value;
}

}  // namespace

void SceneProcessor::declare_scene(Arguments& arguments) {
  arguments.section("Scene");
  for (const std::string name : {"HH", "HV", "VH", "VV", "RH", "RV", "LH", "LV"}) {
    arguments.option(
        "--" + lower_case(name), "DATASET",
        [this, name](const std::string& text) {
          if (text.empty()) throw UsageError("needs the name of a dataset");
          choice_.locations[name] = text;
        },
        "Default " + name);
  }
  arguments.value("--nisar-band", "L|S", choice_.band,
                  values::one_of<char>({{"L", 'L'}, {"S", 'S'}}), "Default: the first present");
  arguments.value("--nisar-frequency", "A|B", choice_.frequency,
                  values::one_of<char>({{"A", 'A'}, {"B", 'B'}}), "Default: the first present");
  arguments.flag("--keep-all-samples", choice_.keep_all_samples,
                 "Ignore a NISAR product's valid-sample ranges");
  arguments.value("--matrix", "C2|C3|T3|C4", choice_.matrix,
                  values::one_of<MatrixKind>({{"C2", MatrixKind::c2},
                                              {"C3", MatrixKind::c3},
                                              {"T3", MatrixKind::t3},
                                              {"C4", MatrixKind::c4}}),
                  "Default C3, or C2 for two channels; for C2 of more, name two with flags");

  arguments.section("Averaging, in this order");
  arguments.value("--rows", "A:B", averaging_.rows, values::range, "Crop to these rows");
  arguments.value("--columns", "A:B", averaging_.columns, values::range, "Crop to these columns");
  arguments.repeated(
      "--gain", "CHANNEL=AMPLITUDE@DEGREES", [this](const std::string& text) { add_gain(text); },
      "Multiply a channel, as in VV=1.1@-20; may be repeated");
  arguments.value("--looks", "ROWSxCOLUMNS", averaging_.looks, values::extent,
                  "Average whole blocks, and drop the remainder");
  arguments.value("--boxcar", "W", averaging_.window, odd_window,
                  "Average over a sliding W x W window; W is odd");
  arguments.option(
      "--refined-lee", "W",
      [this](const std::string& text) {
        averaging_.filter = Filter::refined_lee;
        averaging_.window = odd_window(text);
        if (averaging_.window < 5 || averaging_.window > 11) {
          throw UsageError("the window must be 5, 7, 9 or 11, not {}", text);
        }
      },
      "The edge-preserving speckle filter; W is 5, 7, 9 or 11");
  arguments.exclude_each_other("--boxcar", "--refined-lee");
  arguments.value("--enl", "L", averaging_.enl, values::positive_real,
                  "Looks, for --refined-lee; default: those taken here and in the input");
}

void SceneProcessor::add_gain(const std::string& text) {
  const std::vector<std::string> sides = split(text, '=');
  const std::vector<std::string> parts = sides.size() == 2 ? split(sides[1], '@') : sides;
  if (sides.size() != 2 || parts.empty() || parts.size() > 2) {
    throw UsageError("'{}' is not CHANNEL=AMPLITUDE@DEGREES, such as VV=1.1@-20", text);
  }
  const double amplitude = values::real(parts[0]);
  if (amplitude < 0 || amplitude > std::numeric_limits<float>::max()) {
    throw UsageError("the amplitude is linear, from 0 to 3e38, not {}", parts[0]);
  }
  const Complex64 gain = polar(amplitude, parts.size() == 2 ? values::real(parts[1]) : 0);
  if (!gains_.emplace(lower_case(sides[0]), gain).second) {
    throw UsageError("{} is given twice", sides[0]);
  }
}

Scene SceneProcessor::open_scene(Inputs& inputs) const {
  Scene scene = find_scene(inputs, choice_);
  for (const auto& gain : gains_) {
    const auto channel =
        std::find_if(scene.channels.begin(), scene.channels.end(),
                     [&](const Channel& used) { return lower_case(used.name) == gain.first; });
    if (channel == scene.channels.end()) {
      throw UsageError("--gain names '{}', but {} gives {}", gain.first, inputs.path().string(),
                       scene.matrices ? "matrices, not channels" : scene.channel_names());
    }
    channel->gain = gain.second;
  }
  return scene;
}

Averaging SceneProcessor::averaging_for(const Scene& scene, MatrixKind of_quad_pol) const {
  Averaging averaging = averaging_;
  if (averaging.enl && averaging.filter != Filter::refined_lee) {
    throw UsageError("--enl applies only to --refined-lee");
  }
  if (!scene.matrices) {
    averaging.kind =
        choice_.matrix.value_or(scene.channels.size() == 2 ? MatrixKind::c2 : of_quad_pol);
    return averaging;
  }
  const MatrixKind stored = scene.matrices->kind;
  averaging.kind = choice_.matrix.value_or(stored);
  if (averaging.kind != stored && (order_of(averaging.kind) != 3 || stored == MatrixKind::c2)) {
    throw UsageError("{} holds {}, from which {} cannot be made",
                     scene.matrices->arrays.front()->name(), to_string(stored),
                     to_string(averaging.kind));
  }
  return averaging;
}

std::unique_ptr<Sink> SceneProcessor::create_output(const StagedPath& staged, const Layout& layout,
                                                    WriteOptions options, ThreadPool& pool) const {
  if (!writes_directory()) return create_hdf5(staged, layout, options, pool);
  if (options.gzip_level) throw UsageError("--compress is for HDF5, not for --format polsarpro");
  return create_polsarpro(staged, layout);
}

}  // namespace gpuproc::polsar
