#include "ops/covariance/covariance.hpp"

#include "apps/gpuproc/command.hpp"

namespace gpuproc {
namespace {

class CovarianceCommand final : public Processor {
 public:
  void declare(Arguments& arguments) override {
    for (Wanted* channel : {&hh_, &hv_, &vh_, &vv_}) {
      arguments.text(channel->flag, "DATASET", channel->location, "Default " + channel->name);
    }
  }

  std::unique_ptr<Operation> open(Inputs& inputs) override {
    return make_covariance(
        {inputs.require(hh_), inputs.require(hv_), inputs.find(vh_), inputs.require(vv_)});
  }

 private:
  Wanted hh_{"HH", "--hh"};
  Wanted hv_{"HV", "--hv"};
  Wanted vh_{"VH", "--vh"};
  Wanted vv_{"VV", "--vv"};
};

const Registration kCovariance({.name = "covariance",
                                .summary = "Polarimetric covariance matrices of a SAR scene",
                                .example = "gpuproc covariance scene.h5 c3.h5 --chunk-rows 256",
                                .processor = std::make_unique<CovarianceCommand>});

}  // namespace
}  // namespace gpuproc
