-- What a database holds besides rows: for each object, how to make it and how to drop it, and whether we may.
-- An extension's own objects come and go with it.
WITH own AS (
    SELECT oid, nspname, nspowner, nspacl FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
), extended AS (
    SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
), relation AS (
    SELECT c.*, c.oid::regclass::text AS name FROM pg_class c JOIN own ON own.oid = relnamespace
    WHERE ('pg_class'::regclass, c.oid) NOT IN (TABLE extended)
), type AS (
    SELECT t.*, t.oid::regtype::text AS name FROM pg_type t JOIN own ON own.oid = typnamespace
    WHERE ('pg_type'::regclass, t.oid) NOT IN (TABLE extended)
), columns AS (
    SELECT attrelid, string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
        CASE WHEN attcollation <> typcollation THEN 'COLLATE ' || attcollation::regcollation END,
        CASE WHEN attgenerated <> '' THEN format('GENERATED ALWAYS AS (%s) %s', pg_get_expr(adbin, adrelid),
            CASE attgenerated WHEN 's' THEN 'STORED' END) END,
        CASE WHEN attnotnull THEN 'NOT NULL' END), ', ' ORDER BY attnum) AS list
    FROM pg_attribute JOIN relation r ON r.oid = attrelid AND relkind IN ('r', 'p', 'c') JOIN pg_type t ON t.oid = atttypid
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attnum > 0 AND NOT attisdropped AND (attislocal OR relispartition) GROUP BY attrelid
), sequence AS (
    SELECT r.*, deptype, refobjid::regclass AS holder, attname, attidentity,
        format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s CYCLE', seqincrement, seqmin, seqmax, seqstart,
            seqcache, CASE WHEN NOT seqcycle THEN 'NO' END) AS options, format_type(seqtypid, NULL) AS type
    FROM pg_sequence JOIN relation r ON r.oid = seqrelid
        LEFT JOIN pg_depend ON (classid, objid, refclassid) = ('pg_class'::regclass, r.oid, 'pg_class'::regclass)
        LEFT JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
), owned (kind, name, owner, acl, address, make) AS (
    SELECT 'SCHEMA', quote_ident(nspname), nspowner, nspacl, ('pg_namespace'::regclass, oid), format('CREATE SCHEMA %I', nspname)
    FROM own WHERE ('pg_namespace'::regclass, oid) NOT IN (TABLE extended)
    UNION ALL
    SELECT CASE typtype WHEN 'd' THEN 'DOMAIN' ELSE 'TYPE' END, name, typowner, typacl, ('pg_type'::regclass, t.oid), CASE typtype
        WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', name,
            (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
        WHEN 'd' THEN concat_ws(' ', 'CREATE DOMAIN', name, format_type(typbasetype, typtypmod),
            'DEFAULT ' || pg_get_expr(typdefaultbin, 0), CASE WHEN typnotnull THEN 'NOT NULL' END)
        ELSE format('CREATE TYPE %s AS (%s)', name, (SELECT list FROM columns WHERE attrelid = typrelid)) END
    FROM type t WHERE typtype IN ('e', 'd') OR typrelid IN (SELECT oid FROM relation WHERE relkind = 'c')
    UNION ALL
    SELECT 'ROUTINE', p.oid::regprocedure::text, proowner, proacl, ('pg_proc'::regclass, p.oid), pg_get_functiondef(p.oid)
    FROM pg_proc p JOIN own ON own.oid = pronamespace
    WHERE prokind IN ('f', 'p') AND ('pg_proc'::regclass, p.oid) NOT IN (TABLE extended)
        AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_proc'::regclass, p.oid, 'i'))
    UNION ALL
    SELECT 'SEQUENCE', name, relowner, relacl, ('pg_class'::regclass, oid), format('CREATE SEQUENCE %s AS %s %s', name, type, options)
    FROM sequence WHERE deptype IS DISTINCT FROM 'i'
    UNION ALL
    SELECT 'TABLE', name, relowner, relacl, ('pg_class'::regclass, r.oid), concat_ws(' ', 'CREATE',
        CASE relpersistence WHEN 'u' THEN 'UNLOGGED' END, 'TABLE', name, '(', list, ')',
        (SELECT 'INHERITS (' || string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno) || ')' FROM pg_inherits
            WHERE inhrelid = r.oid AND NOT relispartition),
        'PARTITION BY ' || pg_get_partkeydef(r.oid), 'WITH (' || array_to_string(reloptions, ', ') || ')')
    FROM relation r LEFT JOIN columns ON attrelid = r.oid WHERE relkind IN ('r', 'p')
    UNION ALL
    SELECT kind, name, relowner, relacl, ('pg_class'::regclass, oid), concat_ws(' ', 'CREATE', kind, name,
        'WITH (' || array_to_string(reloptions, ', ') || ')', 'AS', rtrim(pg_get_viewdef(oid), ';'),
        CASE relkind WHEN 'm' THEN 'WITH NO DATA' END)
    FROM relation, LATERAL (SELECT CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END) AS v(kind)
    WHERE relkind IN ('v', 'm')
    UNION ALL
    SELECT 'LARGE OBJECT', oid::text, lomowner, lomacl, ('pg_largeobject'::regclass, oid),
        format('SELECT lo_from_bytea(%s, %L)', oid, lo_get(oid))
    FROM pg_largeobject_metadata
), part (stage, make, drop) AS (
    SELECT 0, format('CREATE EXTENSION %I SCHEMA %s', extname, extnamespace::regnamespace),
        format('DROP EXTENSION IF EXISTS %I CASCADE', extname)
    FROM pg_extension
    UNION ALL
    SELECT 0, format('%s; ALTER %s %s OWNER TO %s', make, kind, name, owner::regrole), CASE kind
        WHEN 'LARGE OBJECT' THEN format('SELECT lo_unlink(%s)', name) ELSE format('DROP %s IF EXISTS %s CASCADE', kind, name) END
    FROM owned
    UNION ALL
    SELECT 1, format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', name, attname, pg_get_expr(adbin, adrelid)),
        format('ALTER TABLE IF EXISTS ONLY %s ALTER %I DROP DEFAULT', name, attname)
    FROM pg_attrdef JOIN relation r ON r.oid = adrelid JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE attgenerated = ''
    UNION ALL
    SELECT 1, CASE deptype WHEN 'a' THEN format('ALTER SEQUENCE %s OWNED BY %s.%I', name, holder, attname)
        ELSE format('ALTER TABLE %s ALTER %I ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)', holder, attname,
            CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, name, options) END,
        CASE deptype WHEN 'a' THEN format('ALTER SEQUENCE IF EXISTS %s OWNED BY NONE', name)
        ELSE format('ALTER TABLE IF EXISTS %s ALTER %I DROP IDENTITY IF EXISTS', holder, attname) END
    FROM sequence WHERE deptype IN ('a', 'i')
    UNION ALL
    SELECT 1, format('ALTER TABLE %s ATTACH PARTITION %s %s', inhparent::regclass, name, pg_get_expr(relpartbound, r.oid)),
        format('ALTER TABLE %s DETACH PARTITION %s', inhparent::regclass, name)
    FROM pg_inherits JOIN relation r ON r.oid = inhrelid AND relkind IN ('r', 'p') AND relispartition
    UNION ALL
    SELECT 1, format('ALTER TABLE %s ALTER %I SET NOT NULL', name, attname), format('ALTER TABLE %s ALTER %I DROP NOT NULL', name, attname)
    FROM pg_attribute JOIN relation r ON r.oid = attrelid AND relkind = 'r' AND NOT relispartition
    WHERE attnotnull AND NOT attislocal
    UNION ALL
    SELECT 2, format('ALTER %s ADD CONSTRAINT %I %s', holder, conname, pg_get_constraintdef(c.oid)),
        format('ALTER %s DROP CONSTRAINT IF EXISTS %I CASCADE', holder, conname)
    FROM pg_constraint c JOIN (
        SELECT oid, 0::oid, 'TABLE ' || name FROM relation UNION ALL SELECT 0, oid, 'DOMAIN ' || name FROM type
    ) AS h(relation, type, holder) ON (conrelid, contypid) = (h.relation, h.type)
    WHERE contype NOT IN ('t', 'n') AND conislocal AND conparentid = 0
    UNION ALL
    SELECT 2, replace(pg_get_indexdef(indexrelid), ' ON ONLY ', ' ON '), format('DROP INDEX IF EXISTS %s CASCADE', name)
    FROM pg_index JOIN relation r ON r.oid = indexrelid
    WHERE NOT relispartition AND indrelid IN (SELECT oid FROM relation)
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conindid, conrelid) = (indexrelid, indrelid) AND contype <> 'f')
    UNION ALL
    SELECT 2, format('%s; ALTER TABLE %s %s %s %I', definition, r.name,
        CASE mode WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END, kind, t.name),
        format('DROP %s IF EXISTS %I ON %s CASCADE', kind, t.name, r.name)
    FROM (
        SELECT 'TRIGGER', tgname, tgrelid, tgenabled, pg_get_triggerdef(oid) FROM pg_trigger t
        WHERE NOT tgisinternal AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_trigger'::regclass, t.oid, 'P'))
        UNION ALL
        SELECT 'RULE', rulename, ev_class, ev_enabled, rtrim(pg_get_ruledef(oid), ';') FROM pg_rewrite
        WHERE rulename <> '_RETURN' AND ev_class IN (SELECT oid FROM relation)
    ) AS t(kind, name, relation, mode, definition) JOIN relation r ON r.oid = t.relation
    UNION ALL
    SELECT 2, format('ALTER TABLE %s %s ROW LEVEL SECURITY', name, turn_on), format('ALTER TABLE %s %s ROW LEVEL SECURITY', name, turn_off)
    FROM relation, LATERAL (VALUES (relrowsecurity, 'ENABLE', 'DISABLE'), (relforcerowsecurity, 'FORCE', 'NO FORCE')) AS s(is_on, turn_on, turn_off)
    WHERE is_on
    UNION ALL
    SELECT 2, concat_ws(' ', format('CREATE POLICY %I ON %I.%I AS %s FOR %s TO', policyname, schemaname, tablename, permissive, cmd),
        (SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) AS role), 'USING (' || qual || ')', 'WITH CHECK (' || with_check || ')'),
        format('DROP POLICY IF EXISTS %I ON %I.%I', policyname, schemaname, tablename)
    FROM pg_policies
    UNION ALL
    SELECT 3, format('GRANT %s ON %s TO %s%s', privilege_type, object, role, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END),
        format('REVOKE %s ON %s FROM %s CASCADE', privilege_type, object, role)
    FROM owned, aclexplode(acl), LATERAL (
        SELECT CASE WHEN kind ~ 'VIEW' THEN name ELSE kind || ' ' || name END, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    ) AS g(object, role) WHERE grantee <> owner
    UNION ALL
    SELECT 3, format('COMMENT ON %s IS %L', object, description), format('COMMENT ON %s IS NULL', object)
    FROM owned JOIN pg_description ON (classoid::regclass, objoid) = address
        LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid) AND objsubid > 0,
        LATERAL (SELECT CASE objsubid WHEN 0 THEN kind || ' ' || name ELSE format('COLUMN %s.%I', name, attname) END) AS o(object)
)
SELECT stage, make, drop FROM part ORDER BY stage, make COLLATE "C"
