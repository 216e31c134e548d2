# Makes the job spec's own JSON Schema, for editors, out of the API's description:
#
#     jq -f schema/job-spec.jq schema/openapi.json >schema/job-spec.schema.json
.components.schemas
| {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$comment": "Made from openapi.json by job-spec.jq.",
    title: "Estimand job spec",
    description: .JobSpec.description,
    type: "object",
    required: .SpecFields.required,
    properties: (.SpecFields.properties + .Labels.properties),
    additionalProperties: false,
    examples: .JobSpec.examples,
    "$defs": {Numbers, DatasetParam, Param, Params, Mirror, FailurePolicy, DerivedOutputs, Target, Transform, ControlVariate},
  }
| (.. | objects | select(has("$ref"))."$ref") |= sub("components/schemas"; "$defs")
