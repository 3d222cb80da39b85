-- The shop that examples/demo captures on PostgreSQL.
CREATE TABLE customers (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    email text
);

CREATE TABLE orders (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer int NOT NULL REFERENCES customers,
    total numeric(8, 2) NOT NULL,
    status text NOT NULL DEFAULT 'placed'
);

INSERT INTO customers (name, email) VALUES ('Ada', 'ada@example.com'), ('Grace', 'grace@example.com');
INSERT INTO orders (customer, total) VALUES (1, 12.50), (2, 99.00);

CREATE SEQUENCE steps;

-- One step of a round: a customer signs up, orders, has an order shipped, and an old order is cleared away.
CREATE PROCEDURE do_business() LANGUAGE plpgsql AS $$
DECLARE
    step int := nextval('steps') - 1;
    who text := (ARRAY['Edsger', 'Barbara', 'Alan', 'Frances', 'Niklaus', 'Radia'])[step / 4 % 6 + 1];
BEGIN
    CASE step % 4
        WHEN 0 THEN INSERT INTO customers (name, email) VALUES (who, lower(who) || '@example.com');
        WHEN 1 THEN INSERT INTO orders (customer, total) SELECT max(id), 5 + random() * 200 FROM customers;
        WHEN 2 THEN UPDATE orders SET status = 'shipped' WHERE id = (SELECT min(id) FROM orders WHERE status = 'placed');
        ELSE DELETE FROM orders WHERE id = (SELECT min(id) FROM orders WHERE status = 'shipped');
    END CASE;
END $$;
