openapi: 3.0.3
info: { title: Timesheets, version: "1" }
paths:
  /tasks:
    post:
      responses: &thing
        200:
          description: the thing
          content: { application/json: { schema: { type: object, properties: { id: { type: integer } } } } }
        4XX: { description: refused }
  /tasks/{task}:
    parameters: [&task { name: task, in: path, required: true, schema: { type: integer } }]
    get: { responses: *thing }
  /tasks/{task}/entries:
    parameters: [*task]
    post: { responses: *thing }
    delete: { responses: &done { 200: { description: done }, 4XX: { description: refused } } }
  /tasks/{task}/entries/{id}:
    parameters: [*task, { name: id, in: path, required: true, schema: { type: integer } }]
    delete: { responses: *done }
