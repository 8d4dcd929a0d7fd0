openapi: 3.0.3
info: { title: Courses, version: "1" }
security: [{ key: [] }]
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Key }
paths:
  /courses:
    post:
      operationId: createCourse
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [title, capacity]
              properties:
                title: { type: string }
                capacity: { type: integer, minimum: 1, maximum: 500 }
      responses: &made { 201: { description: made }, 4XX: { description: refused } }
  /courses/{id}:
    parameters: &id [{ name: id, in: path, required: true, schema: { type: integer } }]
    get: { operationId: getCourse, responses: &done { 200: { description: done }, 4XX: { description: refused } } }
    patch:
      operationId: updateCourse
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                title: { type: string }
                status: { type: string, enum: [open, closed] }
      responses: *done
    delete: { operationId: deleteCourse, responses: *done }
  /pupils:
    post:
      operationId: createPupil
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [courseId, level]
              properties:
                courseId: { type: integer }
                level: { type: string, enum: [novice, expert] }
      responses: *made
  /pupils/{id}:
    parameters: *id
    get: { operationId: getPupil, responses: *done }
    delete: { operationId: deletePupil, responses: *done }
  /pupils/{id}/graduate:
    parameters: *id
    post: { operationId: graduatePupil, responses: *done }
