openapi: 3.0.3
info: { title: Shelves, version: "1" }
security: [{ key: [] }]
paths:
  /shelves:
    get: { operationId: listShelves, responses: { 200: { description: The caller's }, 4XX: { description: Refused } } }
    post:
      operationId: createShelf
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, required: [title], properties: { title: { type: string } } }
      responses: &made { 201: { description: Made }, 4XX: { description: Refused } }
  /shelves/{shelfId}:
    parameters: [&shelf { name: shelfId, in: path, required: true, schema: { type: integer } }]
    get: { operationId: getShelf, responses: &done { 2XX: { description: Done }, 4XX: { description: Refused } } }
    delete: { operationId: deleteShelf, responses: *done }
  /shelves/{shelfId}/books:
    parameters: [*shelf]
    get:
      operationId: listBooks
      parameters:
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 20 } }
        - { name: cursor, in: query, schema: { type: string } }
        - { name: genre, in: query, schema: &genre { type: string, enum: [crime, poetry, travel] } }
      responses: *done
    post:
      operationId: createBook
      requestBody: &book
        required: true
        content:
          application/json:
            schema: { allOf: [{ $ref: "#/components/schemas/Book" }, { required: [title] }] }
      responses: *made
  /shelves/{shelfId}/books/{bookId}:
    parameters: &both [*shelf, { name: bookId, in: path, required: true, schema: { type: integer } }]
    get: { operationId: getBook, responses: *done }
    put: { operationId: replaceBook, requestBody: *book, responses: *done }
    patch:
      operationId: updateBook
      parameters: [{ name: If-Match, in: header, schema: { type: string } }]
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Book" } } } }
      responses: *done
    delete: { operationId: deleteBook, responses: *done }
  /shelves/{shelfId}/books/{bookId}/lend:
    parameters: *both
    post: { operationId: lendBook, responses: *done }
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Key }
  schemas:
    Book:
      type: object
      properties:
        title: { type: string }
        remark: { type: string }
        genre: *genre
        tags: { type: array, items: { type: string } }
        donor: { type: string, readOnly: true }
