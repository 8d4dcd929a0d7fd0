openapi: 3.0.3
info: { title: Clubs, version: "1" }
paths:
  /clubs:
    post:
      requestBody:
        required: true
        content: { application/json: { schema: { type: object, required: [name], properties: { name: { type: string } } } } }
      responses: &club
        200:
          description: the club
          content: { application/json: { schema: { type: object, properties: { id: { type: string }, name: { type: string } } } } }
        4XX: { description: refused }
  /clubs/{club}:
    parameters: [&path { name: club, in: path, required: true, schema: { type: string } }]
    get: { responses: *club }
    delete: { responses: &done { 200: { description: done }, 4XX: { description: refused } } }
  /clubs/{club}/members/{username}:
    parameters: [*path, { name: username, in: path, required: true, schema: { type: string } }]
    put: { responses: *done }
    delete: { responses: *done }
  /clubs/{club}/endorsement:
    parameters: [*path]
    post: { operationId: endorseClub, responses: *done }
  /rooms:
    post: { responses: *done }
  /rooms/{id}:
    parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
    get: { responses: *done }
    patch:
      requestBody:
        required: true
        content: { application/json: { schema: { type: object, properties: { club_id: { type: string, nullable: true } } } } }
      responses: *done
