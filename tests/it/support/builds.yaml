openapi: 3.0.3
info: {title: Builds, version: "1"}
components:
  schemas:
    State:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [Queued, In Progress, Done]}
  responses:
    Any: {description: Any}
  parameters:
    Id: {name: id, in: path, required: true, schema: {type: integer}}
paths:
  /builds:
    get:
      operationId: listBuilds
      responses: {"200": {$ref: "#/components/responses/Any"}}
    post:
      operationId: createBuild
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [name], properties: {name: {type: string}}}
      responses: {"201": {$ref: "#/components/responses/Any"}, 4XX: {$ref: "#/components/responses/Any"}}
  /builds/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getBuild
      responses: {"200": {$ref: "#/components/responses/Any"}, 4XX: {$ref: "#/components/responses/Any"}}
    delete:
      operationId: deleteBuild
      responses: {"204": {$ref: "#/components/responses/Any"}, 4XX: {$ref: "#/components/responses/Any"}}
  /builds/{id}/set_state:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: setBuildState
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [state], properties: {state: {$ref: "#/components/schemas/State"}}}
      responses: {"200": {$ref: "#/components/responses/Any"}, 4XX: {$ref: "#/components/responses/Any"}}
  /runners:
    post:
      operationId: createRunner
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, capacity]
              properties: {name: {type: string}, capacity: {type: integer, minimum: 1, maximum: 2}}
      responses: {"201": {$ref: "#/components/responses/Any"}, 4XX: {$ref: "#/components/responses/Any"}}
  /runners/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getRunner
      responses: {"200": {$ref: "#/components/responses/Any"}, 4XX: {$ref: "#/components/responses/Any"}}
  /runners/take:
    post:
      operationId: takeRunners
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [names], properties: {names: {type: array, items: {type: string}}}}
      responses: {"204": {$ref: "#/components/responses/Any"}, 4XX: {$ref: "#/components/responses/Any"}}
